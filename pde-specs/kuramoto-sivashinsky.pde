# A flame front that wrinkles into chaos. The longer the span, the fewer digits can be had.
axis x in [0, 32*pi] periodic
time t in [0, 50]
field u

u_t + u*u_x + u_xx + u_xxxx = 0
u = cos(x/16)*(1 + sin(x/16))  at t = 0

tolerance 1e-5
