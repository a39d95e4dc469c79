# Copper on glass, heated unevenly from above, in SI units. With k inside the
# divergence, the heat flux is continuous across the joint.
const width = 0.02, depth = 0.01, joint = 0.004
axis x in [0, width]
axis y in [0, depth]
field T
let k = if(y < joint, 1.4, 400)

div(k*grad(T)) = 0
T = 293  at y = 0
k*T_y = 2e4*(1 + cos(pi*x/width))  at y = depth
T_x = 0  at x = 0 or x = width

report hottest = T(x = 0, y = depth)
