"""Dedalus 3, with the sizes and steps that reach each case's error in the least time.

Evolution cases are stepped, mostly by SBDF4. In the mode `direct` a linear problem is solved in one go, with a
Chebyshev basis in time. Values are read off the solver's grid, at 500 seeded places for each of 20 times.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dedalus.public as d3
import numpy as np
from scipy.interpolate import BarycentricInterpolator

import references
import truths
from protocol import Answer, Array, sample, serve, timed, waves

SLICES = 20
PLACES = 500
Start = Callable[[Array], Array]


@dataclass(frozen=True)
class Solution:
    x: Array
    last: Array  # the times, or the nodes in y
    values: Array  # [space..., last]


def step(solver: Any, field: Any, end: float, steps: int, ramp: int) -> tuple[Array, Array]:
    """SBDF4 starts at first order, so `ramp` tiny steps come before the others."""
    fractions = 1.4 ** np.arange(-ramp, 0.0)
    dt = end / (fractions.sum() + steps)
    for fraction in fractions:
        solver.step(fraction * dt)
    times, slices = [], []
    for _ in range(SLICES):
        for _ in range(steps // SLICES):
            solver.step(dt)
        times.append(min(solver.sim_time, end))
        slices.append(field.copy()["g"])
    return np.array(times), np.stack(slices, axis=-1)


def crossed(space: Array, last: Array) -> Array:
    return np.column_stack([np.repeat(space, len(last), axis=0), np.tile(last, len(space))])


@dataclass(frozen=True)
class Stepped:
    """An initial value problem on [0, length] x [0, 1]. `v` is u_t, if the equations use it."""

    start: Start
    length: float
    size: int
    steps: int
    equations: tuple[str, ...]
    periodic: bool = False
    scheme: str = "SBDF4"
    ramp: int = 22
    shift: float = 0.0  # a period that starts elsewhere in the spec

    def solve(self) -> Solution:
        coord = d3.Coordinate("x")
        dist = d3.Distributor(coord, dtype=np.float64)
        kind = d3.RealFourier if self.periodic else d3.Chebyshev
        basis = kind(coord, self.size, bounds=(0, self.length))
        u, v = (dist.Field(name=name, bases=basis) for name in "uv")
        taus = [dist.Field(name=name) for name in ("tau1", "tau2")]
        unknowns = [u, v] if "dt(v)" in " ".join(self.equations) else [u]
        unknowns += taus if "tau1" in " ".join(self.equations) else []
        names: dict[str, Any] = {
            "pi": np.pi,
            "dx": lambda a: d3.Differentiate(a, coord),
            "lift": lambda a, n: d3.Lift(a, basis.derivative_basis(2), n),
        }
        problem = d3.IVP(unknowns, namespace=names)
        for equation in self.equations:
            problem.add_equation(equation)
        # One matrix for all Fourier modes saves a Python loop over them at every step.
        solver = problem.build_solver(self.scheme, matrix_coupling=[True])
        x = dist.local_grid(basis)
        u["g"] = self.start(x)
        return Solution(x, *step(solver, u, 1.0, self.steps, self.ramp))

    def read(self, solution: Solution) -> tuple[Array, Array]:
        x = sample([(self.shift, self.shift + self.length)], PLACES)
        if self.periodic:
            return crossed(x, solution.last), waves(solution.x, x) @ solution.values
        return crossed(x, solution.last), BarycentricInterpolator(solution.x, solution.values)(x[:, 0])


@dataclass(frozen=True)
class Direct:
    """A boundary value problem, Fourier in x and Chebyshev in y on [0, 1].

    Zero values at x = 0 and x = length come from the odd extension to period 2 * length.
    `u0` is the data at y = 0 and `f` the source of the Poisson case.
    """

    start: Start
    length: float
    period: float
    size: tuple[int, int]
    equations: tuple[str, ...]

    def solve(self) -> Solution:
        coords = d3.CartesianCoordinates("x", "y")
        dist = d3.Distributor(coords, dtype=np.float64)
        fourier = d3.RealFourier(coords["x"], self.size[0], bounds=(0, self.period))
        chebyshev = d3.Chebyshev(coords["y"], self.size[1], bounds=(0, 1))
        x, y = dist.local_grids(fourier, chebyshev)
        order = len(self.equations) - 1
        u, f = (dist.Field(name=name, bases=(fourier, chebyshev)) for name in "uf")
        u0, *taus = (dist.Field(name=name, bases=fourier) for name in ("u0", "tau1", "tau2"))
        u0["g"] = self.start(x)
        f["g"] = 2 * np.pi**2 * np.sin(np.pi * x) * np.sin(np.pi * y)
        names: dict[str, Any] = {
            "u0": u0,
            "f": f,
            "dx": lambda a: d3.Differentiate(a, coords["x"]),
            "dy": lambda a: d3.Differentiate(a, coords["y"]),
            "lift": lambda a, n: d3.Lift(a, chebyshev.derivative_basis(order), n),
        }
        problem = d3.LBVP([u, *taus[:order]], namespace=names)
        for equation in self.equations:
            problem.add_equation(equation)
        problem.build_solver().solve()
        return Solution(x.ravel(), y.ravel(), u["g"])

    def read(self, solution: Solution) -> tuple[Array, Array]:
        x, y = sample([(0, self.length)], PLACES), (np.arange(SLICES) + 0.5) / SLICES
        return crossed(x, y), waves(solution.x, x) @ BarycentricInterpolator(solution.last, solution.values, axis=1)(y)


@dataclass(frozen=True)
class Flow:
    """Navier-Stokes in vorticity form on the unit torus, until t = 10."""

    size: int
    steps: int
    ramp: int = 12

    def solve(self) -> Solution:
        coords = d3.CartesianCoordinates("x", "y")
        dist = d3.Distributor(coords, dtype=np.float64)
        bases = [d3.RealFourier(coords[name], self.size, bounds=(0, 1)) for name in "xy"]
        x, y = dist.local_grids(*bases)
        w, psi, f = (dist.Field(name=name, bases=bases) for name in ("w", "psi", "f"))
        f["g"] = 0.1 * (np.sin(2 * np.pi * (x + y)) + np.cos(2 * np.pi * (x + y)))
        names: dict[str, Any] = {
            "f": d3.Grid(f).evaluate(),
            "dx": lambda a: d3.Differentiate(a, coords["x"]),
            "dy": lambda a: d3.Differentiate(a, coords["y"]),
        }
        problem = d3.IVP([w, psi], namespace=names)
        problem.add_equation("dt(w) - 1e-4*lap(w) = f - dy(psi)*dx(w) + dx(psi)*dy(w)")
        # A shift far below the tolerance fixes the mean of psi, without an unknown for the gauge.
        problem.add_equation("lap(psi) - 1e-9*psi + w = 0")
        solver = problem.build_solver(d3.SBDF4, matrix_coupling=[True, True])
        w["g"] = references.vorticity(self.size)
        # The first step's advection reads psi. Coefficients come in pairs, a cosine and a sine.
        squares = (2 * np.pi * (np.arange(self.size) // 2)) ** 2
        psi["c"] = w["c"] / (np.add.outer(squares, squares) + 1e-9)
        return Solution(x.ravel(), *step(solver, w, 10.0, self.steps, self.ramp))

    def read(self, solution: Solution) -> tuple[Array, Array]:
        space = sample([(0, 1)] * 2, PLACES)
        along_x, along_y = (waves(solution.x, x) for x in space.T)
        return crossed(space, solution.last), np.einsum("pi,pj,ijt->pt", along_x, along_y, solution.values)


def sine(x: Array) -> Array:
    return np.sin(np.pi * x)


def plucked(x: Array) -> Array:
    return sine(x) + 0.5 * sine(3 * x)


TAUS = "lift(tau1, -1) + lift(tau2, -2)"
ENDS = ("u(x=0) = 0", "u(x=1) = 0")
START = "u(y=0) = u0"
TWO_PI = 2 * np.pi
BURGERS = (f"dt(u) - 0.01/pi*dx(dx(u)) + {TAUS} = -u*dx(u)", *ENDS)
KDV = ("dt(u) + 0.0025*dx(dx(dx(u))) = -u*dx(u)",)
KURAMOTO = ("dt(u) + 5/(3*pi**2)*dx(dx(u)) + 5/(27*pi**4)*dx(dx(dx(dx(u)))) = -5/pi*u*dx(u)",)
ALLEN_CAHN = (f"dt(u) - 1e-4*dx(dx(u)) - 5*u + {TAUS} = -5*u**3", "dx(u)(x=0) = 0", "dx(u)(x=1) = 0")

MODES: dict[str, dict[str, Stepped | Direct | Flow]] = {
    # Tuned for an error of 1e-10, of 1e-8 from Burgers on, and of 1e-6 for KdV and Navier-Stokes.
    "stepped": {
        "convection": Stepped(np.sin, TWO_PI, 4, 25600, ("dt(u) + 50*dx(u) = 0",), periodic=True),
        "reaction": Stepped(truths.bump, TWO_PI, 64, 960, ("dt(u) = 5*u*(1 - u)",)),
        "wave": Stepped(plucked, 1, 22, 6300, ("dt(u) - v = 0", f"dt(v) - 4*dx(dx(u)) + {TAUS} = 0", *ENDS)),
        "heat": Stepped(sine, 1, 14, 680, (f"dt(u) - dx(dx(u))/4 + {TAUS} = 0", *ENDS)),
        # The solution is odd: solving on [0, 1] puts the shock where Chebyshev points cluster.
        "burgers": Stepped(lambda x: -sine(x), 1, 128, 1040, BURGERS),
        # SBDF4 blows up on dispersion, even with 16,000 steps. CNAB2 took longer for the same error.
        "kdv": Stepped(lambda x: sine(x + 0.5), 2, 112, 1500, KDV, periodic=True, scheme="RK443", ramp=0, shift=-1),
        "kuramoto": Stepped(lambda x: -sine(x), 2, 48, 1140, KURAMOTO, periodic=True, shift=-1),
        # The solution is even: solving on [0, 1] puts the data's kink at an end.
        "allen-cahn": Stepped(lambda x: x**2 * np.cos(np.pi * x), 1, 600, 500, ALLEN_CAHN),
        # Advection limits the step: 1,000 steps blew up with 108 modes.
        "navier-stokes": Flow(80, 1000),
    },
    "direct": {
        "convection": Direct(np.sin, TWO_PI, TWO_PI, (4, 50), ("dy(u) + 50*dx(u) + lift(tau1, -1) = 0", START)),
        "wave": Direct(plucked, 1, 2, (8, 30), (f"dy(dy(u)) - 4*dx(dx(u)) + {TAUS} = 0", START, "dy(u)(y=0) = 0")),
        "heat": Direct(sine, 1, 2, (4, 12), ("dy(u) - dx(dx(u))/4 + lift(tau1, -1) = 0", START)),
        "poisson2d": Direct(np.zeros_like, 1, 2, (4, 14), (f"-lap(u) + {TAUS} = f", "u(y=0) = 0", "u(y=1) = 0")),
    },
}


def answer(name: str, mode: str) -> Answer:
    logging.disable(logging.INFO)
    case = MODES[mode][name]
    solution, seconds = timed(case.solve)
    points, values = case.read(solution)
    return Answer(points, values.ravel(), seconds)


if __name__ == "__main__":
    serve(answer, __doc__)
