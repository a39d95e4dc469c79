# A heater covers the middle fifth of a block's top, and the rest of the top is insulated.
axis x in [0, 1]
axis y in [0, 0.5]
field T

lap(T) = 0
T_y = 5  at y = 0.5  where 0.4 < x < 0.6
T_y = 0  at y = 0.5  where x < 0.4 or x > 0.6
T = 0  at y = 0
T_x = 0  at x = 0 or x = 1

tolerance 1e-5
report hottest = T(x = 0.5, y = 0.5)
