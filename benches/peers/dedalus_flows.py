"""Dedalus 3 on the flows, by SBDF4, with the sizes and steps that just reach each tolerance.

Nothing is dealiased: resolving the products took fewer nodes.
"""

import logging
from dataclasses import dataclass
from typing import Any

import dedalus.public as d3
import numpy as np

from flows import FLOWS, SLICES, Fields, Flow
from protocol import Answer, Array, serve, timed


@dataclass(frozen=True)
class Setup:
    sizes: tuple[int, ...]
    steps: int
    ramp: int  # SBDF4 starts at first order, so this many growing steps stand for the first two
    fields: str  # `U` is a vector
    equations: tuple[str, ...]
    gauge: bool = False  # whether the number `shift` is an unknown
    taus: str = ""  # unknowns that vary along the walls alone

    def build(self, flow: Flow) -> tuple[Any, dict[str, Any], list[Array]]:
        """The solver at the start, its fields and its grid."""
        coords = d3.CartesianCoordinates(*flow.axes[:-1])
        dist = d3.Distributor(coords, dtype=np.float64)
        last = len(self.sizes) - 1
        bases = [
            (d3.Chebyshev if flow.is_channel and axis == last else d3.RealFourier)(coords[axis], size, (0, length))
            for axis, (size, length) in enumerate(zip(self.sizes, flow.lengths, strict=True))
        ]
        fields = {
            name: dist.Field(name=name, bases=tuple(bases), tensorsig=(coords,) * (name == "U"))
            for name in self.fields.split()
        }
        others = [dist.Field(name="shift")] if self.gauge else []
        others += [dist.Field(name=name, bases=bases[0]) for name in self.taus.split()]
        names: dict[str, Any] = {
            "nu": (0.7 / 5e4) ** 0.5,
            "dx": lambda a: d3.Differentiate(a, coords["x"]),
            "dy": lambda a: d3.Differentiate(a, coords["y"]),
            "lift": lambda a: d3.Lift(a, bases[last].derivative_basis(1), -1),
        }
        problem = d3.IVP([*fields.values(), *others], namespace=names)
        for equation in self.equations:
            problem.add_equation(equation)
        # A matrix for each line of modes, not for each mode, shortens the Python loop in every step.
        coupling = [axis == last for axis in range(last + 1)]
        solver = problem.build_solver(d3.SBDF4, matrix_coupling=coupling, enforce_real_cadence=None)

        grids = dist.local_grids(*bases)
        start = flow.start(*grids)
        for name, values in ({"U": np.stack([*start.values()])} if "U" in fields else start).items():
            fields[name]["g"] = values
        if "psi" in fields:
            # The first step's advection reads psi. Coefficients come in pairs, a cosine and a sine.
            squares = np.add.outer(*((2 * np.pi * (np.arange(size) // 2)) ** 2 for size in self.sizes))
            fields["psi"]["c"] = fields["w"]["c"] / np.where(squares, squares, np.inf)
        return solver, fields, [grid.ravel() for grid in grids]

    def solve(self, flow: Flow) -> tuple[list[Array], list[dict[str, Any]]]:
        solver, fields, nodes = self.build(flow)
        dt, growing = flow.end / self.steps, 1.5 ** np.arange(self.ramp)
        for share in growing / growing.sum():
            solver.step(2 * dt * share)
        slices = []
        for taken in range(2, self.steps):
            solver.step(dt)
            if (taken + 1) * SLICES % self.steps == 0:
                slices.append({name: field.copy() for name, field in fields.items()})
        return nodes, slices


def on_grid(fields: dict[str, Any]) -> Fields:
    values = {name: field["g"] for name, field in fields.items()}
    if "U" in values:
        kinetic = np.square(values["U"]).sum(axis=0) / 2
        values |= dict(zip("uvw", values["U"], strict=True), p=values["head"] - kinetic + kinetic.mean())
    return values


def carried(field: str, diffusivity: str, terms: str = "") -> str:
    """Advection and diffusion between walls, with the field's two tau terms in first-order form."""
    laplacian = f"dx(dx({field})) + dy(dy({field}) + lift({field}1))"
    return f"dt({field}) - {diffusivity}*({laplacian}) + lift({field}2) {terms} = -u*dx({field}) - v*dy({field})"


SHEAR = ("dt(w) - 5e-4*lap(w) = dx(psi)*dy(w) - dy(psi)*dx(w)", "lap(psi) + w + shift = 0", "integ(psi) = 0")
GRAY_SCOTT = ("dt(u) - 2e-5*lap(u) + 0.04*u = 0.04 - u*v*v", "dt(v) - 1e-5*lap(v) + 0.1*v = u*v*v")
# With 2 lap(c) moved to the implicit side, steps can be longer.
CAHN_HILLIARD = ("dt(c) - lap(c) + 0.15**2*lap(lap(c)) = lap(c*(c*c - 2))",)
CONVECTION = (
    "dx(u) + dy(v) + lift(v1) + shift = 0",
    carried("T", "nu/0.7"),
    carried("u", "nu", "+ dx(p)"),
    carried("v", "nu", "+ dy(p) - T"),
    *(f"{field}(y={y}) = {1 - y if field == 'T' else 0}" for field in "Tuv" for y in (0, 1)),
    "integ(p) = 0",
)
# The rotational form needs the fewest transforms.
VORTEX = ("dt(U) + grad(head) - lap(U)/50 = cross(U, curl(U))", "div(U) + shift = 0", "integ(head) = 0")

SETUPS = {
    "shear-layer": Setup((96, 128), 1450, 14, "w psi", SHEAR, gauge=True),
    "gray-scott": Setup((160, 160), 2175, 16, "u v", GRAY_SCOTT),
    "cahn-hilliard": Setup((96, 96), 1550, 16, "c", CAHN_HILLIARD),
    "rayleigh-benard": Setup((64, 36), 1500, 14, "p T u v", CONVECTION, gauge=True, taus="u1 u2 v1 v2 T1 T2"),
    "taylor-green": Setup((64,) * 3, 125, 12, "head U", VORTEX, gauge=True),
    "allen-cahn3": Setup((54,) * 3, 500, 16, "u", ("dt(u) - lap(u)/16 - u = -u*u*u",)),
}


def answer(name: str, _mode: str) -> Answer:
    logging.disable(logging.INFO)
    (nodes, slices), seconds = timed(lambda: SETUPS[name].solve(FLOWS[name]))
    return FLOWS[name].answer(nodes, [on_grid(fields) for fields in slices], seconds)


if __name__ == "__main__":
    serve(answer, __doc__)
