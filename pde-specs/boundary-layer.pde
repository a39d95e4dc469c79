# Convection against weak diffusion leaves a layer of width eps at the outflow.
const eps = 1e-5
axis x in [0, 1]
field u

u_x - eps*u_xx = 1
u = 0  on boundary

exact u = x - (exp((x - 1)/eps) - exp(-1/eps))/(1 - exp(-1/eps))
