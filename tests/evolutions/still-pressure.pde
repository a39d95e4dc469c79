# A shear layer decays. Its pressure and its second component are zero throughout.
axis x, y in [0, 2*pi] periodic
time t in [0, 5]
field u, v, p
u_t + u*u_x + v*u_y + p_x = lap(u)/10
v_t + u*v_x + v*v_y + p_y = lap(v)/10
u_x + v_y = 0
integral(p) = 0
u = sin(y)  at t = 0
v = 0  at t = 0
exact u = sin(y)*exp(-t/10)
