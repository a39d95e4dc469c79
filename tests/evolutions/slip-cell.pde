# One vortex between walls that it slips along.
const nu = 0.02
axis x, y in [0, pi]
time t in [0, 3]
field u, v, p
u_t + u*u_x + v*u_y + p_x = nu*lap(u)
v_t + u*v_x + v*v_y + p_y = nu*lap(v)
u_x + v_y = 0
u = 0  at x = 0
u = 0  at x = pi
v = 0  at y = 0
v = 0  at y = pi
u_y = 0  at y = 0
u_y = 0  at y = pi
v_x = 0  at x = 0
v_x = 0  at x = pi
integral(p) = 0
u = sin(x)*cos(y)  at t = 0
v = -cos(x)*sin(y)  at t = 0
exact u = sin(x)*cos(y)*exp(-2*nu*t)
exact v = -cos(x)*sin(y)*exp(-2*nu*t)
exact p = (cos(2*x) + cos(2*y))*exp(-4*nu*t)/4
