# A moving soliton of the cubic Schrödinger equation.
axis x in [-12*pi, 12*pi] periodic
time t in [0, 5]
complex field h
im*h_t + h_xx/2 + abs(h)^2*h = 0
h = sech(x)*exp(im*x/2)  at t = 0
exact h = sech(x - t/2)*exp(im*(x/2 + 3*t/8))
