# The density of six Ornstein-Uhlenbeck processes, each pulled towards zero
# and dragged along by the one before it.
const d = 6, drag = 0.3
axis x[1..d] in [-5, 5]
time t in [0, 1]
field p

p_t = lap(p)/2 + sum(diff(x[i]*p, x[i]) for i in 1..d) - drag*sum(x[i-1]*diff(p, x[i]) for i in 2..d)
p = prod(exp(-(x[i] - 0.5)^2)/sqrt(pi) for i in 1..d)  at t = 0
p = 0  on boundary

tolerance 1e-3
report mass = integral(p(t = 1))
report last = integral(x[d]*p(t = 1))
