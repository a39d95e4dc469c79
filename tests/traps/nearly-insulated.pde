# So little heat leaks out that the operator is nearly singular.
axis x in [0, 1]
field u
-u_xx + 1e-5*u = 1e-5 + (pi^2 + 1e-5)*cos(pi*x)
u_x = 0 on boundary
exact u = 1 + cos(pi*x)
tolerance 1e-6
