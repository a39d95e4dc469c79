# Steady flow in a square cavity at Reynolds number 100, driven by a lid that slows
# to rest at the corners.
const nu = 0.01
axis x, y in [0, 1]
field u, v, p

u*u_x + v*u_y + p_x = nu*lap(u)
u*v_x + v*v_y + p_y = nu*lap(v)
u_x + v_y = 0
u = 16*x^2*(1 - x)^2  at y = 1
u = 0  at y = 0 or x = 0 or x = 1
v = 0  on boundary
integral(p) = 0

tolerance 1e-4
report backflow = u(x = 0.5, y = 0.5)
