# The flux is continuous where the conductivity jumps.
axis x in [0, 1]
field u
diff(if(x < 0.5, 1, 3)*u_x, x) = 0
u = 0 at x = 0
u = 2 at x = 1
exact u = if(x < 0.5, 3*x, 1 + x)
