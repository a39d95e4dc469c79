# A long wave with a mixed derivative, whose forcing is switched on.
axis x in [0, 2*pi] periodic
time t in [0, 3]
field u
u_t - u_xxt + u_x = if(t > 1, cos(x), 0)
u = sin(2*x)  at t = 0
exact u = sin(2*x - 0.4*t) + if(t > 1, sin(x) - sin(x - (t - 1)/2), 0)
