"""The flows' boxes, starting values and right answers, and how a peer's grids are read at the answers' points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import cos, pi, sin
from scipy.interpolate import BarycentricInterpolator

from protocol import Answer, Array, Seconds, waves

ANSWERS = Path(__file__).parent / "answers"
# The answers' points lie at so many equally spaced times, of which the last is the end.
SLICES = 25
Fields = dict[str, Array]


@dataclass(frozen=True)
class Flow:
    """Every axis starts at zero and is periodic, but that a channel has walls at the ends of its last."""

    name: str
    lengths: tuple[float, ...]
    end: float
    start: Callable[..., Fields]
    judged: Sequence[str]
    tolerance: float
    is_channel: bool = False

    @property
    def axes(self) -> list[str]:
        return [*"xyz"[: len(self.lengths)], "t"]

    def stored(self, names: Sequence[str]) -> Array:
        """Columns of the right answer: coordinates or fields."""
        with np.load(ANSWERS / f"{self.name}.npz") as data:
            return np.column_stack([data[name] for name in names])

    def answer(self, nodes: Sequence[Array], slices: Sequence[Fields], seconds: Seconds) -> Answer:
        """From the fields on a grid at each time, by spectral interpolation."""
        points = self.stored(self.axes)
        values = np.empty((len(points), len(self.judged)))
        places = np.rint(points[:, -1] / self.end * SLICES) - 1
        for place, fields in enumerate(slices):
            due = places == place
            rows = [self.interpolation(axis, own, points[due, axis]) for axis, own in enumerate(nodes)]
            for column, name in enumerate(self.judged):
                found = np.tensordot(rows[0], fields[name], 1)
                for row in rows[1:]:
                    found = np.einsum("pk,pk...->p...", row, found)
                values[due, column] = found
        return Answer(points, values, seconds)

    def interpolation(self, axis: int, nodes: Array, x: Array) -> Array:
        if self.is_channel and axis == len(self.lengths) - 1:
            return BarycentricInterpolator(nodes, np.eye(len(nodes)))(x)
        return waves(nodes, x)


def layers(x: Array, y: Array) -> Fields:
    v_x = 0.1 * pi * cos(2 * pi * x) - 0.04 * pi * sin(4 * pi * x + 1)
    u_y = 8 * pi * sin(2 * pi * y) * (1 - np.tanh(4 * cos(2 * pi * y)) ** 2)
    return {"w": v_x - u_y}


def spots(x: Array, y: Array) -> Fields:
    first, second = (
        np.exp(p * (cos(2 * pi * (x - a)) - 1) + q * (cos(2 * pi * (y - b)) - 1))
        for a, b, p, q in ((0.35, 0.4, 8, 14), (0.65, 0.7, 16, 6))
    )
    return {"u": 1 - 0.6 * (first + second), "v": 0.35 * (first + second)}


def mixture(x: Array, y: Array) -> Fields:
    cells = 0.1 + 0.1 * cos(3 * x) * cos(2 * y + 1)
    return {"c": cells + 0.08 * sin(x + 4 * y) + 0.06 * cos(4 * x - y + 2) + 0.05 * sin(2 * x + y)}


def heated(x: Array, y: Array) -> Fields:
    return {"T": 1 - y + sin(pi * y) * (0.02 * cos(pi * x) + 0.01 * y * sin(2 * pi * x + 1))}


def vortex(x: Array, y: Array, z: Array) -> Fields:
    return {"u": sin(x) * cos(y) * cos(z), "v": -cos(x) * sin(y) * cos(z), "w": 0 * (x + y + z)}


def phases(x: Array, y: Array, z: Array) -> Fields:
    cells = 0.05 + 0.3 * cos(x) * sin(y + 1)
    return {"u": cells + 0.25 * sin(y - z) + 0.2 * cos(x + 2 * z + 2) + 0.1 * sin(2 * x - y + z)}


FLOWS = {
    flow.name: flow
    for flow in (
        Flow("shear-layer", (1, 1), 1.2, layers, "w", 1e-7),
        Flow("gray-scott", (1, 1), 800, spots, "uv", 1e-6),
        Flow("cahn-hilliard", (2 * pi,) * 2, 2, mixture, "c", 1e-7),
        Flow("rayleigh-benard", (2, 1), 15, heated, "uvpT", 1e-7, is_channel=True),
        Flow("taylor-green", (2 * pi,) * 3, 2.5, vortex, "uvwp", 1e-6),
        Flow("allen-cahn3", (2 * pi,) * 3, 10, phases, "u", 1e-7),
    )
}
