# The lowest standing wave of a cube with nine space axes.
const d = 9, c = sqrt(4/d)
axis x[1..d] in [0, 1]
time t in [0, 1]
field u
let shape = 1.5*prod(sin(pi*x[i]) for i in 1..d)

u_tt = c^2*lap(u)
u = shape  at t = 0
u_t = 0  at t = 0
u = 0  on boundary

exact u = shape*cos(c*sqrt(d)*pi*t)
