# The solution decays below the tolerance, and returns.
# cause (train, sum): too nearly so
time t in [0, 20]
field u
u_t = (t - 10)*u
u = 1 at t = 0
exact u = exp(t^2/2 - 10*t)
