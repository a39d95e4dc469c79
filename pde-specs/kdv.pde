# Korteweg-de Vries: a cosine breaks up into solitons. The integral of u^2 stays at 1.
axis x in [-1, 1] periodic
time t in [0, 1]
field u

u_t + u*u_x + 0.0025*u_xxx = 0
u = cos(pi*x)  at t = 0

report momentum = integral(u(t = 1)^2)
