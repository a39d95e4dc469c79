# A European call, solved backwards from its payoff at expiry.
const K = 100, r = 0.05, sigma = 0.2, T = 1, top = 5*K
axis S in [0, top]
time t in [0, T]
field V
let N(z) = erfc(-z/sqrt(2))/2
let d(shift) = (log(S/K) + (r + shift*sigma^2/2)*(T - t)) / (sigma*sqrt(T - t))

V_t + sigma^2*S^2*V_SS/2 + r*S*V_S = r*V
V = max(S - K, 0)  at t = T
V = 0  at S = 0
V = S - K*exp(-r*(T - t))  at S = top

tolerance 1e-6
exact V = S*N(d(1)) - K*exp(-r*(T - t))*N(d(-1))
report price = V(S = K, t = 0)
report hedge = V_S(S = K, t = 0)
