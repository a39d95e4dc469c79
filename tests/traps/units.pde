# Two fields whose sizes are twenty orders apart.
axis x in [0, 1e-6]
field n, v
let s = x/1e-6
1e-12*n_xx = 1e20*v + 1e20*(exp(s) - sin(s))
1e-12*v_xx = -1e-20*n + exp(s) - sin(s)
n = 1e20*exp(s) on boundary
v = sin(s) on boundary
exact n = 1e20*exp(s)
exact v = sin(s)
