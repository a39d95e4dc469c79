# A mixture separates into the phases u = 1 and u = -1, with thin walls between them.
const eps = 1e-3
axis x in [-1, 1]
time t in [0, 1]
field u

u_t = eps*u_xx + 5*(u - u^3)
u = x^2*cos(pi*x)  at t = 0
u = -1  on boundary
