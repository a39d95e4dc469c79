# A sine wave carried eight times round a ring. Try --set beta=500.
const beta = 50
axis x in [0, 2*pi] periodic
time t in [0, 1]
field u

u_t + beta*u_x = 0
u = sin(x)  at t = 0

exact u = sin(x - beta*t)
