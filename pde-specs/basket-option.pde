# An option on five assets that pays most when all of them end near the strike,
# by Black and Scholes's equation in the logarithms x of price over strike.
# Neighbouring assets are correlated.
const d = 5, r = 0.05, sigma = 0.2, rho = 0.3, width = 0.2
axis x[1..d] in [-1.5, 1.5]
time t in [0, 0.5]
field V
let cross = sum(diff(diff(V, x[i]), x[i+1]) for i in 1..d-1)

V_t + sigma^2*(lap(V)/2 + rho*cross) + (r - sigma^2/2)*sum(diff(V, x[i]) for i in 1..d) = r*V
V = prod(exp(-x[i]^2/(2*width^2)) for i in 1..d)  at t = 0.5
V = 0  on boundary

tolerance 1e-3
report price = V(t = 0, x[1] = 0, x[2] = 0, x[3] = 0, x[4] = 0, x[5] = 0)
