# A rise of a ten-millionth of the temperature.
# rise = 3.678794411714423e-5
axis x in [0, pi]
time t in [0, 1]
field T
T_t = T_xx
T = 293.15 on boundary
T = 293.15 + 1e-4*sin(x) at t = 0
report rise = T(x = pi/2, t = 1) - 293.15
tolerance 1e-3
