# A steel plate at 1100 K whose faces are suddenly held at 300 K, in SI units.
# The initial and boundary values may disagree where they meet.
const rho = 7850, cp = 490, k = 45, thickness = 0.04
axis x in [0, thickness]
time t in [0, 60]
field T

rho*cp*T_t = k*T_xx
T = 1100  at t = 0
T = 300  on boundary

tolerance 1e-6
report core = T(x = thickness/2, t = 60)
