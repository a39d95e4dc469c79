# A small round source that lies between the nodes.
# cause (anagram): beyond the memory limit
# cause: this jump does not lie along an axis
axis x, y in [-1, 1]
field u
-lap(u) = if((x - 0.3)^2 + (y - 0.17)^2 < 1e-4, 1e4, 0) + 1
u = 0 on boundary
tolerance 1e-3
