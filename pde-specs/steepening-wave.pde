# The dispersion and the nonlinearity of a shallow-water wave, from its height at 150 places and times.
axis x in [0, 2] periodic
time t in [0, 1]
field u
unknown a, b
guess a = 0.8, b = 0.0015

# Made from a = 1 and b = 0.001, with noise of 0.01
observe u from "steepening-wave.csv" sigma 0.01

u_t + a*u*u_x + b*u_xxx = 0
u = cos(pi*x)  at t = 0

tolerance 1e-7
