# A soap film on a bent wire has the least area. This one is Scherk's surface.
axis x in [-1, 1]
axis y in [-1, 1]
field u
let area = integral(sqrt(1 + u_x^2 + u_y^2))

minimize area
u = log(cos(y)/cos(x))  on boundary

exact u = log(cos(y)/cos(x))
report film = area
