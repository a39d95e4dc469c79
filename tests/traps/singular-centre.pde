# The centre of a star needs no condition.
axis r in [0, 1]
field f
r*f_rr + 2*f_r = -6*r
f = 0 at r = 1
exact f = 1 - r^2
