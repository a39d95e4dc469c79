# The sine-Gordon breather, which is of second order in time.
const w = 0.6, k = 0.8
axis x in [-40, 40] periodic
time t in [0, 10]
field u
u_tt - u_xx + sin(u) = 0
u = 0  at t = 0
u_t = 4*k*sech(k*x)  at t = 0
exact u = 4*atan(k/w*sin(w*t)*sech(k*x))
