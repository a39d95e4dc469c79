# The time to cross a barrier of 60 kT is finite, though no residual can show it.
# cause: too nearly so
axis x in [-2, 1]
field T
T_xx/60 - 4*x*(x^2 - 1)*T_x = -1
T_x = 0 at x = -2
T = 0 at x = 1
