# The cubic Schrodinger equation. Two bound solitons focus into a peak and spread again.
axis x in [-25, 25] periodic
time t in [0, pi/2]
complex field psi

im*psi_t + psi_xx/2 + abs(psi)^2*psi = 0
psi = 2*sech(x)  at t = 0

tolerance 1e-6
exact psi = 4*exp(im*t/2)*(cosh(3*x) + 3*exp(4*im*t)*cosh(x)) / (cosh(4*x) + 4*cosh(2*x) + 3*cos(4*t))
report mass = integral(abs(psi(t = pi/2))^2)
