# A source drives a resonance.
# cause: resonance
axis x in [0, 1]
field u
u_xx + pi^2*u = 1
u = 0 on boundary
