# A steel cantilever with a weight hung part of the way along it, in SI units.
const E = 2.1e11, I = 8e-6, L = 3, a = 2, P = 5000
axis x in [0, L]
field w

E*I*w_xxxx = -P*delta(x - a)
w = 0  at x = 0
w_x = 0  at x = 0
w_xx = 0  at x = L
w_xxx = 0  at x = L

exact w = -P/(6*E*I)*if(x < a, x^2*(3*a - x), a^2*(3*x - a))
report tip = w(x = L)
