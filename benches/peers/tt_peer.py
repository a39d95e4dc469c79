"""torchtt's AMEn solver, given each operator and source as a tensor train of the least rank.

Sizes, tolerances and enrichment ranks are the quickest found for an error of 1e-10 (random diffusion: 1e-5).
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.special
import torch
import torchtt
from numpy.polynomial import legendre

from protocol import Answer, Array, sample, timed


@dataclass(frozen=True)
class Solution:
    cores: list[Array]
    bases: Sequence[Callable[[Array], Array]]
    box: Sequence[tuple[float, float]]  # where its error is measured

    def at(self, points: Array) -> Array:
        row = np.ones((len(points), 1))
        for core, basis, x in zip(self.cores, self.bases, points.T, strict=True):
            row = np.einsum("pa,apb->pb", row, basis(x) @ core)
        return row[:, 0]


def amen(operator: list[Array], source: list[Array], eps: float, kick: int) -> list[Array]:
    a, b = (torchtt.TT([torch.from_numpy(core.copy()) for core in cores]) for cores in (operator, source))
    return [core.numpy() for core in torchtt.solvers.amen_solve(a, b, eps=eps, kickrank=kick).cores]


def one_axis_sum(plain: Array, special: Array, d: int) -> list[Array]:
    """The sum over k of the product with `special` on axis k and `plain` on the others."""
    core = np.moveaxis(np.array([[plain, special], [0 * plain, plain]]), 1, -1)
    return [core[:1], *[core] * (d - 2), core[..., 1:]]


def gauss(count: int) -> tuple[Array, Array]:
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def orthonormal(z: Array, size: int) -> Array:
    """Legendre polynomials with a mean square of one on [-1, 1]."""
    return np.sqrt(2 * np.arange(size, dtype=float) + 1) * legendre.legvander(z, size - 1)


def shen(x: Array, size: int) -> Array:
    """P_k - P_{k+2} on [0, 1], scaled to make the stiffness matrix the identity."""
    p = legendre.legvander(2 * x - 1, size + 1)
    return (p[:, :-2] - p[:, 2:]) / np.sqrt(8 * np.arange(size) + 12)


def poisson(d: int, size: int = 14) -> Solution:
    """Legendre-Galerkin, rotated so that the mass matrix is the identity and the stiffness diagonal."""
    x, weights = gauss(2 * size)
    phi = shen(x, size)
    stiffness, rotation = scipy.linalg.eigh(np.eye(size), phi.T * weights @ phi)
    load = (phi @ rotation).T * weights
    operator = one_axis_sum(np.eye(size), np.diag(stiffness), d)
    source = one_axis_sum(load @ np.sin(np.pi * x), (d + 3) * np.pi**2 * load @ np.sin(2 * np.pi * x), d)
    cores = amen(operator, source, eps=1e-10, kick=1)
    # In many axes, uniform points would all fall where the solution is tiny.
    return Solution([rotation @ core for core in cores], [partial(shen, size=size)] * d, [(0.2, 0.8)] * d)


def screened(size: int = 10, eps: float = 1e-9, kick: int = 2) -> Solution:
    """The solution is even, and the operator is diagonal on cosines."""
    d, k = 8, np.arange(size)
    scale = np.where(k, np.sqrt(2), 1)
    operator = one_axis_sum(np.eye(size), np.diag(1 / d + 0.1 * k**2), d)
    cores = amen(operator, [(scale * scipy.special.iv(k, 1))[None, :, None]] * d, eps, kick)
    return Solution(cores, [lambda x: scale * np.cos(np.outer(x, k))] * d, [(0, 1.8)] * d)


def random_diffusion(
    size: int = 28, counts: Sequence[int] = (9, 5, 4, 3, 3, 3, 3, 3), eps: float = 5e-5, kick: int = 8
) -> Solution:
    """Galerkin in x, where the mean operator is the identity; collocation at Gauss nodes in each parameter."""
    m = len(counts)
    x, weights = gauss(size + 20)
    slopes = orthonormal(2 * x - 1, size + 1)[:, 1:]
    terms = [np.ones_like(x), *(0.5 / k**2 * np.sin(k * np.pi * x) for k in range(1, m + 1))]
    operator = [np.stack([slopes.T * (weights * a) @ slopes for a in terms], axis=-1)[None]]
    source = [(weights @ shen(x, size))[None, :, None]]
    to_series = [np.eye(size)]
    for k, count in enumerate(counts):
        # State 0 holds the terms that are complete, and the others those that await their parameter.
        y, y_weights = legendre.leggauss(count)
        core = np.einsum("ab,ij->aijb", np.delete(np.eye(m + 1 - k), 1, axis=1), np.eye(count))
        core[1, :, :, 0] = np.diag(y)
        root = np.sqrt(y_weights / 2)
        operator.append(core)
        source.append(root[None, :, None])
        to_series.append(orthonormal(y, count).T * root)
    cores = [matrix @ core for matrix, core in zip(to_series, amen(operator, source, eps, kick), strict=True)]
    bases = [partial(shen, size=size), *(partial(orthonormal, size=count) for count in counts)]
    return Solution(cores, bases, [(0, 1), *[(-1, 1)] * m])


CASES: dict[str, Callable[[], Solution]] = {
    "poisson10": partial(poisson, 10),
    "poisson20": partial(poisson, 20),
    "poisson50": partial(poisson, 50),
    "screened8": screened,
    "random-diffusion": random_diffusion,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("mode", choices=["amen"])
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    if not torchtt.cpp_enabled():
        parser.error("torchtt was built without its C++ solver, and would be several times slower than it can be")
    torch.manual_seed(0)

    solution, seconds = timed(CASES[args.case])
    points = sample(solution.box, 2000)
    Answer(points, solution.at(points), seconds).save(args.output)


if __name__ == "__main__":
    main()
