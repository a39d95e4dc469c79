# Taylor's vortices, carried by a uniform stream. The pressure is fixed at a point.
const nu = 0.05
time t in [0, 2]
axis x, y in [0, 2*pi] periodic
field u, v, p
let a = x - t
let b = y - t/2
let U = 1 + sin(a)*cos(b)*exp(-2*nu*t)
let V = 1/2 - cos(a)*sin(b)*exp(-2*nu*t)
let P = (cos(2*a) + cos(2*b))*exp(-4*nu*t)/4
u_t + u*u_x + v*u_y + p_x = nu*lap(u)
v_t + u*v_x + v*v_y + p_y = nu*lap(v)
u_x + v_y = 0
p = P  at x = 1, y = 2
u = U  at t = 0
v = V  at t = 0
exact u = U
exact v = V
exact p = P
