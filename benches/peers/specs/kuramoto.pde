# Kuramoto-Sivashinsky over a span short enough to follow to ten digits
axis x in [-1, 1] periodic
time t in [0, 1]
field u

u_t + 5/pi*u*u_x + 5/(3*pi^2)*u_xx + 5/(27*pi^4)*u_xxxx = 0
u = -sin(pi*x)  at t = 0
