# Laplace's equation on the unit disk, which is a box in polar coordinates.
# The centre needs no condition, although the coefficients are singular there.
axis r in [0, 1]
axis θ in [0, 2*pi] periodic
field u

u_rr + u_r/r + u_θθ/r^2 = 0
u = exp(cos(θ))*cos(sin(θ))  at r = 1

exact u = exp(r*cos(θ))*cos(r*sin(θ))
