# Only the coupling of two fields makes a short wave grow, from below the tolerance.
# not (grid, anagram): the grid's march misses the growth
# cause (sum): too nearly so
axis x in [0, 2*pi] periodic
time t in [0, 14]
field u, v
u_t = -2*v_xx/144 - u_xxxx/20736
v_t = -2*u_xx/144 - v_xxxx/20736
u = 1 + 1e-8*cos(12*x) at t = 0
v = 1 + 1e-8*cos(12*x) at t = 0
exact u = 1 + 1e-8*cos(12*x)*exp(t)
exact v = 1 + 1e-8*cos(12*x)*exp(t)
tolerance 1e-4
