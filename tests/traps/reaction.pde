# A nonlinear evolution.
axis x in [0, 1]
time t in [0, 1]
field u
u_t = u*(1 - u)
u = 1/(2 + x) at t = 0
exact u = 1/(1 + (1 + x)*exp(-t))
tolerance 1e-5
