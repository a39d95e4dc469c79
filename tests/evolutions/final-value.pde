# A Hamilton-Jacobi-Bellman equation from its final value, solved by Cole and Hopf's transform.
axis x, y in [0, 2*pi] periodic
time t in [0, 1]
field u
let U = -log(2 + cos(x)*sin(y)*exp(2*(t - 1)))
u_t + lap(u) - u_x^2 - u_y^2 = 0
u = U  at t = 1
exact u = U
