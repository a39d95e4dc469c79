# Cahn-Hilliard's equation as two fields, one of them algebraic.
axis x, y in [0, 2*pi] periodic
time t in [0, 1]
field c, mu
let C = 0.3*exp(sin(x + t))*cos(y)
let M = C^3 - C - 0.1*lap(C)
c_t - lap(mu) = C_t - lap(M)
mu = c^3 - c - 0.1*lap(c)
c = C  at t = 0
exact c = C
exact mu = M
