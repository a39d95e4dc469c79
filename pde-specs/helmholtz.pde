# A plane wave, five wavelengths across, that enters and leaves through impedance conditions.
const k = 10*pi, angle = pi/6
axis x, y in [0, 1]
complex field p
let incoming = exp(im*k*(x*cos(angle) + y*sin(angle)))

lap(p) + k^2*p = 0
dn(p) - im*k*p = dn(incoming) - im*k*incoming  on boundary

exact p = incoming
