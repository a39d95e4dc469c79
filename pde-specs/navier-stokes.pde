# Two like vortices wind round each other in a periodic box. w is the vorticity
# and psi the stream function, which needs one more condition to fix its constant.
const nu = 0.05
axis x, y in [0, 2*pi] periodic
time t in [0, 2]
field w, psi
let vortex(a) = exp(4*(cos(x - a) + cos(y - pi) - 2))
let pair = 5*(vortex(pi - 0.9) + vortex(pi + 0.9))

w_t + psi_y*w_x - psi_x*w_y = nu*lap(w)
-lap(psi) = w
integral(psi) = 0
w = pair - integral(pair)/(2*pi)^2  at t = 0

tolerance 1e-4
report enstrophy = integral(w(t = 2)^2)/2
