# A charge relaxes in its own field, in an insulated box.
axis x, y in [0, pi]
time t in [0, 1]
field q, phi
q_t = 0.1*lap(q) + lap(phi)
lap(phi) = -q
dn(q) = 0  on boundary
dn(phi) = 0  on boundary
integral(phi) = pi^2
q = cos(x)*cos(2*y)  at t = 0
exact q = cos(x)*cos(2*y)*exp(-1.5*t)
exact phi = 1 + cos(x)*cos(2*y)*exp(-1.5*t)/5
