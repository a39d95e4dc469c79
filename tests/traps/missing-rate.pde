# A spring with no initial velocity.
# cause: a condition on `a` is missing
time t in [0, 10]
field a
a_tt + a = 0
a = 1 at t = 0
