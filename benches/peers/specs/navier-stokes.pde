# The Fourier neural operator benchmark's forcing, and one draw from its law of initial vorticity
const nu = 1e-4
axis x in [0, 1] periodic
axis y in [0, 1] periodic
time t in [0, 10]
field w, psi
table w0(x, y) from "vorticity.npy"

w_t + psi_y*w_x - psi_x*w_y = nu*lap(w) + 0.1*(sin(2*pi*(x + y)) + cos(2*pi*(x + y)))
lap(psi) + w = 0
integral(psi) = 0
w = w0  at t = 0
