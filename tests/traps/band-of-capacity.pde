# A band of high capacity, set by a choice on the field, takes 20 of the 100 units of heat.
# not (train, sum, anagram): they cannot locate a choice on a field
# last = 80
time t in [0, 100]
field T
(1 + if(37 < T < 37.1, 200, 0))*T_t = 1
T = 0 at t = 0
report last = T(t = 100)
