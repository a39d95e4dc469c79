# One condition too many.
# cause: conflict
axis x in [0, 1]
field u
u_xx = 1
u = 0 on boundary
u_x = 1 at x = 0
