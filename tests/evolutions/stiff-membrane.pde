# A damped membrane with a cubic spring, two fixed edges and two free ones, in milliseconds.
const c = 300
axis x, y in [0, 1]
time t in [0, 0.01]
field u
let U = sin(pi*x)*cos(pi*y)*cos(900*t) + x*t
u_tt + 50*u_t - c^2*lap(u) + 1e5*u^3 = U_tt + 50*U_t - c^2*lap(U) + 1e5*U^3
u = U  at x = 0
u = U  at x = 1
u_y = 0  at y = 0
u_y = 0  at y = 1
u = U  at t = 0
u_t = U_t  at t = 0
exact u = U
