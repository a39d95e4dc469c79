# Data that are undefined where their equation does not hold.
axis x in [0, 2]
field u
u_xx = 0 where x < 1
u_xx = 3/(4*sqrt(x - 0.75)) where x >= 1
u = 0 at x = 0
u = 1.25^1.5 at x = 2
exact u = if(x < 1, 0.75*x, (x - 0.75)^1.5 + 0.625) - 0.3125*x
