# A report that is zero does not fail the solve.
# net = 0
axis x, y in [0, 1]
field u
-lap(u) = 5*pi^2*sin(2*pi*x)*sin(pi*y)
u = 0 on boundary
report net = integral(u)
exact u = sin(2*pi*x)*sin(pi*y)
tolerance 1e-6
