# Growth from below the tolerance, beside nonlinear transport.
# cause (sum): too nearly so
axis x in [0, 2*pi] periodic
time t in [0, 80]
field u
u_t + u*u_x = 0.01*u_xx + 0.2*(u - 1)
u = 1 + 1e-9 at t = 0
exact u = 1 + 1e-9*exp(0.2*t)
tolerance 1e-5
