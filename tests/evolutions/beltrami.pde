# A Beltrami flow, whose vorticity is its velocity.
const nu = 0.1
axis x, y, z in [0, 2*pi] periodic
time t in [0, 1]
field u, v, w, p
let U = (sin(z) + 0.5*cos(y))*exp(-nu*t)
let V = (0.7*sin(x) + cos(z))*exp(-nu*t)
let W = (0.5*sin(y) + 0.7*cos(x))*exp(-nu*t)
let P = -(U^2 + V^2 + W^2)/2
u_t + dot([u, v, w], grad(u)) + p_x = nu*lap(u)
v_t + dot([u, v, w], grad(v)) + p_y = nu*lap(v)
w_t + dot([u, v, w], grad(w)) + p_z = nu*lap(w)
u_x + v_y + w_z = 0
p = P  at x = 1, y = 1, z = 1
u = U  at t = 0
v = V  at t = 0
w = W  at t = 0
exact u = U
exact v = V
exact w = W
exact p = P
