# Lorenz's convection model. A system of ODEs is a spec with no space axis.
const sigma = 10, rho = 28, beta = 8/3
time t in [0, 10]
field x, y, z

x_t = sigma*(y - x)
y_t = x*(rho - z) - y
z_t = x*y - beta*z
x = -8  at t = 0
y = 8  at t = 0
z = 27  at t = 0
