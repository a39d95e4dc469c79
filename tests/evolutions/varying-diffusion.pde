# The conductivity follows the field, and the capacity the place.
axis x in [0, 2*pi] periodic
axis y in [0, 1]
time t in [0, 2]
field u
let U = 1 + 0.6*sin(x - t)*sin(pi*y)
(2 + cos(x))*u_t - div(u*grad(u)) = (2 + cos(x))*U_t - div(U*grad(U))
u = 1  on boundary
u = U  at t = 0
exact u = U
