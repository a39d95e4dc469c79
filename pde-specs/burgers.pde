# A sine wave steepens into a viscous shock at x = 0.
const nu = 0.01/pi
axis x in [-1, 1]
time t in [0, 1]
field u

u_t + u*u_x = nu*u_xx
u = -sin(pi*x)  at t = 0
u = 0  on boundary

report slope = u_x(x = 0, t = 0.5)
