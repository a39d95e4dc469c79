# A solution with shared factors of rank two, in any number of axes
const d = 50
axis x[1..d] in [0, 1]
field u

-lap(u) = (d + 3)*pi^2*sum(prod(sin(if(j == k, 2, 1)*pi*x[j]) for j in 1..d) for k in 1..d)
u = 0  on boundary
