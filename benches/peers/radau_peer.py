"""SciPy's Radau on the stiff systems, with Jacobians written by hand. The mode is its relative tolerance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.integrate import solve_ivp

from protocol import Answer, Array, serve, timed


@dataclass(frozen=True)
class System:
    """It starts with all of its mass in the first species."""

    species: int
    end: float
    rates: Callable[[float, Array], Array]
    jacobian: Callable[[float, Array], Any]
    floor: float | Array  # the absolute tolerance over the relative one
    reports: Callable[[Array], Array]  # the spec's, from the final state


def kinetics(_t: float, y: Array) -> Array:
    a, b, c = y
    forward, paired = 0.04 * a - 1e4 * b * c, 3e7 * b * b
    return np.array([-forward, forward - paired, paired])


def kinetics_jacobian(_t: float, y: Array) -> Array:
    _, b, c = y
    return np.array([[-0.04, 1e4 * c, 1e4 * b], [0.04, -1e4 * c - 6e7 * b, -1e4 * b], [0, 6e7 * b, 0]])


PLACES = np.arange(1, 501)
SPEEDS = 10 ** (PLACES % 7 / 2)


def chain(_t: float, c: Array) -> Array:
    return -np.diff(SPEEDS * c * (1 + c), prepend=0)


def chain_jacobian(_t: float, c: Array) -> Any:
    slopes = SPEEDS * (1 + 2 * c)
    return sparse.diags([-slopes, slopes[:-1]], [0, -1], format="csc")


SYSTEMS = {
    # The floors are the species' sizes at the end.
    "stiff-kinetics": System(3, 4e10, kinetics, kinetics_jacobian, np.array([5e-8, 2e-13, 1]), lambda y: y[:2]),
    "species-chain": System(len(PLACES), 20, chain, chain_jacobian, 0.02, lambda c: np.array([PLACES @ c])),
}


def answer(name: str, mode: str) -> Answer:
    system, tolerance = SYSTEMS[name], float(mode)
    start = np.eye(1, system.species)[0]
    options = {"jac": system.jacobian, "rtol": tolerance, "atol": tolerance * system.floor}
    run, seconds = timed(lambda: solve_ivp(system.rates, (0, system.end), start, "Radau", **options))
    if not run.success:
        raise RuntimeError(run.message)
    return Answer(np.array([[system.end]]), system.reports(run.y[:, -1])[None], seconds)


if __name__ == "__main__":
    serve(answer, __doc__)
