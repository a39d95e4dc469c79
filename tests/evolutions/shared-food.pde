# Growth that an integral limits.
axis x in [0, 2*pi] periodic
time t in [0, 5]
field u
u_t = u_xx + 2*u - u*integral(u^2, x)
u = 0.1*cos(x)  at t = 0
exact u = cos(x)/sqrt(pi + (100 - pi)*exp(-2*t))
