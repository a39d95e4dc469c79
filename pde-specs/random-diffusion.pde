# Heat flow through a rod whose conductivity is uncertain. One solve covers every
# value of the six random numbers, and the statistics are integrals over them.
const m = 6
axis x in [0, 1]
parameter y[1..m] in [-1, 1]
field u
let a = 1 + sum(0.5/k^2*y[k]*sin(k*pi*x) for k in 1..m)

-div(a*grad(u)) = 1
u = 0  on boundary

tolerance 1e-5
report average = mean(u(x = 0.5))
report spread = sqrt(variance(u(x = 0.5)))
