# The flux from a faint source in a wall at 300 K.
# q = 3.183098861837907e-8
axis x in [0, 1]
field T
T_xx = -1e-7*sin(pi*x)
T = 300 on boundary
report q = T_x(x = 0)
tolerance 1e-2
