# The linear part grows by exp(300), which must not reach what is imaginary in the modes.
axis x, y in [0, 2*pi] periodic
time t in [0, 300]
field u
let U = 1 + 0.2*exp(-t/20)*sin(y)*cos(x)
u_t - lap(u)/100 - u + u^3 = U_t - lap(U)/100 - U + U^3
u = U  at t = 0
exact u = U
