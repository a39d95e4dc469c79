# A string with fixed ends, let go from rest in two of its modes.
const c = 2, beta = 3
axis x in [0, 1]
time t in [0, 1]
field u

u_tt = c^2*u_xx
u = sin(pi*x) + sin(beta*pi*x)/2  at t = 0
u_t = 0  at t = 0
u = 0  on boundary

exact u = sin(pi*x)*cos(c*pi*t) + sin(beta*pi*x)*cos(beta*c*pi*t)/2
