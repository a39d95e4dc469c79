# Only fluxes are given.
# cause: any constant can be added to `u`
axis x in [0, 50]
field u
u_xx = 0
u_x = 1 on boundary
