# Close to a resonance, but not at it.
const k = pi - 1e-4
axis x in [0, 1]
field u
u_xx + k^2*u = k^2
u = 0 on boundary
exact u = 1 - cos(k*(x - 0.5))/cos(k/2)
tolerance 1e-6
