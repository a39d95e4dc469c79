# A steel wall in SI units, insulated at the back and cooled in front by air that gets steadily colder.
# Two thermocouples give its conductivity and the heat transfer coefficient. Neither needs a guess.
const L = 0.05, rho_c = 3.6e6

axis x in [0, L]
time t in [0, 1800]
field T
unknown k, h

# Made from k = 45 and h = 600, with noise of 0.1 K
observe T from "cooling-wall.csv" sigma 0.1

rho_c*T_t = k*T_xx
T = 300  at t = 0
T_x = 0  at x = 0
-k*T_x = h*(T - (300 - t/10))  at x = L

tolerance 1e-6
report biot = h*L/k
