# A slab that heats itself has two steady states. The guess picks the hot one;
# --set height=0 finds the cool one.
const lambda = 3, height = 2
axis x in [0, 1]
field u

u_xx + lambda*exp(u) = 0
u = 0  on boundary

guess u = height*sin(pi*x)
report middle = u(x = 0.5)
