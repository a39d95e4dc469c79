# A thin plate under a faint flux warms slowly: its mean follows the balance of heat.
# cause (sum): too rough
# last = 477.7777777777778
axis x in [0, 0.01]
time t in [0, 2000]
field T
2700*900*T_t = 200*T_xx
200*T_x = 2160 at x = 0.01
T_x = 0 at x = 0
T = 300 at t = 0
report last = integral(T(t = 2000))/0.01
tolerance 1e-5
