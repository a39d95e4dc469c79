# An unstable mode starts so near rounding error that a check could inherit what a disturbance grew into.
# cause (train, sum): too nearly so
# cause (grid, anagram): grow so fast
axis x in [0, 1]
time t in [0, 3]
field u
u_t = u_xx + 30*u
u = sin(2*pi*x) + 1e-12*sin(pi*x) at t = 0
u = 0 on boundary
exact u = sin(2*pi*x)*exp((30 - 4*pi^2)*t) + 1e-12*sin(pi*x)*exp((30 - pi^2)*t)
tolerance 1e-2
