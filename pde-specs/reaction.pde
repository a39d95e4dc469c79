# A population that grows until it fills its habitat (the logistic equation).
const rho = 5
axis x in [0, 2*pi] periodic
time t in [0, 1]
field u
let start = exp(-(x - pi)^2 / (2*(pi/4)^2))

u_t = rho*u*(1 - u)
u = start  at t = 0

exact u = start / (start + (1 - start)*exp(-rho*t))
