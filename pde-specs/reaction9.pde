# Logistic growth in nine space axes. The start is a single product; the solution is not.
const d = 9, rho = 1
axis x[1..d] in [0, 2*pi] periodic
time t in [0, 1]
field u
let start = exp(-sum((x[i] - pi)^2 for i in 1..d) / (2*(pi/4)^2))

u_t = rho*u*(1 - u)
u = start  at t = 0

tolerance 1e-4
exact u = start / (start + (1 - start)*exp(-rho*t))
