# A sum of five one-axis modes, held on every face
axis x[1..5] in [0, 1]
field u
let modes = sum(sin(pi*x[i]) for i in 1..5)

-lap(u) = pi^2*modes
u = modes  on boundary
