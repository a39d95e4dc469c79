# Thin fronts, from data with a kink across the periodic ends
axis x in [-1, 1] periodic
time t in [0, 1]
field u

u_t = 1e-4*u_xx + 5*(u - u^3)
u = x^2*cos(pi*x)  at t = 0
