# Heat with data that change on a convective, an insulated and two held sides.
axis x in [0, 1]
axis y in [0, 2]
time t in [0, 1]
field T
let U = 300 + exp(-5*t)*sin(2*x + 0.3)*cos(y) + x^2 + 2*t
T_t = lap(T)
T_x + 3*T = U_x + 3*U  at x = 1
T = U  at x = 0
T_y = 0  at y = 0
T = U  at y = 2
T = U  at t = 0
exact T = U
