# A value that has decayed to a hundred-millionth of its field.
# dose = 4.122307244877116e-9
axis x in [0, 1]
field f
f_xx = 400*f
f = 1 at x = 0
f_x = 0 at x = 1
report dose = f(x = 1)
tolerance 1e-3
