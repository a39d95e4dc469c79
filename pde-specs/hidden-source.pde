# Where a plate is heated, from the temperature at 400 places. The source is an unknown function of both axes.
axis x, y in [0, 1] periodic
field T, q

# Made from q = 50*exp(cos(2*pi*(x - 0.3)) + cos(2*pi*(y - 0.6))/2), with noise of 1e-4
observe T from "hidden-source.csv" sigma 1e-4

10*T - div((2 + sin(2*pi*x)*cos(2*pi*y))*grad(T)) = q

report hottest = q(x = 0.3, y = 0.6)
