# Prandtl's stress function in a twisted square bar. The torsion constant is 0.1405770.
axis x, y in [0, 1]
field phi

-lap(phi) = 2
phi = 0  on boundary

report torsion = 2*integral(phi)
