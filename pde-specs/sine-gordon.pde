# A breather of the sine-Gordon equation, with frequency w.
const w = 0.6, k = sqrt(1 - w^2)
axis x in [-40, 40]
time t in [0, 20]
field u

u_tt - u_xx + sin(u) = 0
u = 0  at t = 0
u_t = 4*k*sech(k*x)  at t = 0
u = 0  on boundary

exact u = 4*atan(k/w*sin(w*t)*sech(k*x))
