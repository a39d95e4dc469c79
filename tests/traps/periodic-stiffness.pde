# Growth from below the tolerance, driven by a periodic coefficient.
# not (train, sum, anagram): they miss the growth
# last = 4.03398006
time t in [0, 200]
field x
x_tt + (1 + 0.4*cos(2*t))*(x - 1) = 0
x = 1 + 1e-8 at t = 0
x_t = 0 at t = 0
report last = x(t = 200)
tolerance 1e-5
