# Convection along the diagonal of nine space axes. Try --set d=100.
const d = 9, beta = 15
axis x[1..d] in [0, 2*pi] periodic
time t in [0, 1]
field u

u_t + beta*sum(diff(u, x[i]) for i in 1..d) = 0
u = sum(sin(x[i]) for i in 1..d)  at t = 0

exact u = sum(sin(x[i] - beta*t) for i in 1..d)
