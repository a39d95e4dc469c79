# Lotka and Volterra's rates from yearly counts. No initial values are stated, so the counts decide those too.
time t in [0, 30]
field prey, predators
unknown birth, catch, gain, death

# Made from the rates 1.1, 0.4, 0.1 and 0.4, with noise of 0.1
observe prey, predators from "predator-prey.csv"

prey_t = birth*prey - catch*prey*predators
predators_t = gain*prey*predators - death*predators

report first_prey = prey(t = 0)
