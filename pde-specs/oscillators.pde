# The ground state of a chain of coupled quantum oscillators.
# Its energy is the sum of sqrt(1 - g*cos(k*pi/(d + 1))) for k = 1..d.
const d = 8, g = 0.5
axis x[1..d] in [-6, 6]
field psi
eigenvalue E
let V = sum(x[i]^2 for i in 1..d) - g*sum(x[i]*x[i+1] for i in 1..d-1)

-lap(psi) + V*psi = E*psi
psi = 0  on boundary
