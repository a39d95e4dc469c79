# A coefficient with eight uniform parameters
const m = 8
axis x in [0, 1]
parameter y[1..m] in [-1, 1]
field u
let a = 1 + sum(0.5/k^2*y[k]*sin(k*pi*x) for k in 1..m)

-div(a*grad(u)) = 1
u = 0  on boundary
