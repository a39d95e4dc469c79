# A narrow peak of heat capacity takes 20 of the 100 units of heat.
# cause (sum): does not support
# cause (train): too narrow for the solver to follow
# last = 80
time t in [0, 100]
field T
(1 + 20*exp(-((T - 37)/0.1)^2)/(0.1*sqrt(pi)))*T_t = 1
T = 0 at t = 0
report last = T(t = 100)
tolerance 1e-6
