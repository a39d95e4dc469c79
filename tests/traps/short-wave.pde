# A short wave that only higher derivatives make unstable starts below the tolerance.
# cause (sum): too nearly so
axis x in [0, 2*pi] periodic
time t in [0, 18]
field u
u_t = -2*u_xx/400 - u_xxxx/160000
u = 1 + 1e-8*cos(20*x) at t = 0
exact u = 1 + 1e-8*cos(20*x)*exp(t)
tolerance 1e-4
