# Heat flow with a condition on one face alone.
# cause: a condition on `u` is missing
axis x in [0, 1]
time t in [0, 1]
field u
u_t = u_xx
u = sin(pi*x) at t = 0
u = 0 at x = 0
