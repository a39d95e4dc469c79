# A source of rank one, whose solution has no finite rank
axis x[1..8] in [0, 2*pi] periodic
field u

u - 0.1*lap(u) = exp(sum(cos(x[i]) for i in 1..8))
