# A part of Taylor's vortices, with the flow given on all four sides.
const nu = 0.1, rho = 2
axis x in [0.2, 1.7]
axis y in [0, 1]
time t in [0, 1]
field u, v, p
let U = sin(x)*cos(y)*exp(-2*nu*t)
let V = -cos(x)*sin(y)*exp(-2*nu*t)
let P = rho*(cos(2*x) + cos(2*y))*exp(-4*nu*t)/4
rho*(u_t + u*u_x + v*u_y) = -p_x + rho*nu*lap(u)
rho*(v_t + u*v_x + v*v_y) = -p_y + rho*nu*lap(v)
u_x + v_y = 0
u = U  on boundary
v = V  on boundary
p = P  at x = 1, y = 0.5
u = U  at t = 0
v = V  at t = 0
exact u = U
exact v = V
exact p = P
