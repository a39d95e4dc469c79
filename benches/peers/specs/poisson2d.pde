# One mode on the unit square
axis x in [0, 1]
axis y in [0, 1]
field u

-lap(u) = 2*pi^2*sin(pi*x)*sin(pi*y)
u = 0  on boundary
