# A load on the seam of a periodic axis is not dropped.
# cause: shift the range
axis x in [0, 1] periodic
field u
-u_xx + u = delta(x)
