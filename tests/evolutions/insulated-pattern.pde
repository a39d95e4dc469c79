# Swift-Hohenberg's equation with no flux through the walls.
axis x, y in [0, 2*pi]
time t in [0, 2]
field u
let U = (1 + t)*cos(x)/3 + cos(x/2)*cos(y)*exp(-t)/2
u_t - 0.3*u + u + 2*lap(u) + lap(lap(u)) + u^3 = U_t + 0.7*U + 2*lap(U) + lap(lap(U)) + U^3
dn(u) = 0  on boundary
u_xxx = 0  at x = 0
u_xxx = 0  at x = 2*pi
u_yyy = 0  at y = 0
u_yyy = 0  at y = 2*pi
u = U  at t = 0
exact u = U
