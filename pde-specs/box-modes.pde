# A quantum particle in a square box. Try --modes 4: the energies are
# pi^2 times 1, 2.5, 2.5 and 4.
axis x in [0, 1]
axis y in [0, 1]
field psi
eigenvalue E

-lap(psi)/2 = E*psi
psi = 0  on boundary
