# Maxwell's equations in a metal box: three fields of first order, and a condition on one.
axis x, y in [0, pi]
time t in [0, 2]
field E, G, H
const w = sqrt(5)
E_t = H_x - G_y
G_t = -E_y
H_t = E_x
E = 0  on boundary
E = sin(x)*sin(2*y)  at t = 0
G = 0  at t = 0
H = 0  at t = 0
exact E = sin(x)*sin(2*y)*cos(w*t)
exact G = -2*sin(x)*cos(2*y)*sin(w*t)/w
exact H = cos(x)*sin(2*y)*sin(w*t)/w
