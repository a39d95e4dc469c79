# Laplace's equation under a wavy wall y = h(x). The axis s = y/h(x) makes the channel a box,
# and the chain rule gives the derivatives along x and y.
axis x in [0, 2]
axis s in [0, 1]
field u
let h = 1 + 0.3*sin(pi*x)
let y = s*h
let Dx(f) = diff(f, x) - s*h_x/h*diff(f, s)
let Dy(f) = diff(f, s)/h

Dx(Dx(u)) + Dy(Dy(u)) = 0
u = exp(x)*cos(y)  on boundary

exact u = exp(x)*cos(y)
report total = integral(u*h)
