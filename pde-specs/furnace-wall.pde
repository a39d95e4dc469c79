# Steady heat flow through a furnace lining, in SI units. Its conductivity depends on
# the temperature, and is read from a table of illustrative values.
axis x in [0, 0.2]
field T
table k(temperature) from "furnace-wall.csv"

diff(k(T)*T_x, x) = 0
T = 1300  at x = 0
-k(T)*T_x = 15*(T - 300)  at x = 0.2

tolerance 1e-6
report outside = T(x = 0.2)
