# A fourth-order equation in ten periodic axes.
const d = 10, omega = 2*pi
axis x[1..d] in [0, 1] periodic
field u
let waves = sum(cos(omega*x[i]) for i in 1..d)

lap(lap(u)) + omega^4*u = 2*omega^4*waves

exact u = waves
