# Two phases separate between ends that are held in one of them
axis x in [-1, 1]
time t in [0, 1]
field u

u_t = 1e-3*u_xx + 5*u*(1 - u^2)
u = x^2*cos(pi*x)  at t = 0
u = -1  on boundary
