# Growth from below the tolerance, by negative damping.
# cause (sum): too nearly so
time t in [0, 80]
field u
u_tt = 0.4*u_t - 25*(u - 1)
u = 1 + 1e-9 at t = 0
u_t = 2e-10 at t = 0
exact u = 1 + 1e-9*exp(0.2*t)*cos(sqrt(24.96)*t)
tolerance 1e-5
