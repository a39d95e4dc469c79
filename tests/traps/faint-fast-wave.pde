# A faint, fast wave on a slow trend.
time t in [0, 1]
field u
u_tt + 250000*u = 250000*t
u = 1e-4 at t = 0
u_t = 1 at t = 0
exact u = t + 1e-4*cos(500*t)
tolerance 1e-5
