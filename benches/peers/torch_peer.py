"""The time of one loss and gradient of a low-rank Fourier sum, written by hand in PyTorch with autograd.

u = sum_r prod_j f_rj(x_j), each f a real Fourier series. The unknowns are one tensor
c[axis, term, mode]. Integrals are means over the box; every penalty has weight 1.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor

import truths
from protocol import Seconds, timed

RANK = 30
DEGREE = 30

Loss = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Axis:
    """[0, length] with the basis 1, cos(n w x), sin(n w x); period 2 * length unless periodic."""

    length: float
    periodic: bool

    @property
    def period(self) -> float:
        return self.length if self.periodic else 2 * self.length

    def modes(self, degree: int = DEGREE) -> tuple[Tensor, Tensor]:
        """Frequency w and phase p of each basis function cos(w x - p)."""
        w = torch.arange(degree + 1.0) * (2 * math.pi / self.period)
        phase = torch.cat([torch.zeros(degree + 1), torch.full((degree,), math.pi / 2)])
        return torch.cat([w, w[1:]]), phase

    def basis(self, x: Tensor, degree: int = DEGREE) -> Tensor:
        w, p = self.modes(degree)
        return torch.cos(x[:, None] * w - p)

    def gram(self, degree: int = DEGREE) -> Tensor:
        def mean_cos(w: Tensor, p: Tensor) -> Tensor:
            half = w * self.length / 2
            return torch.cos(half - p) * torch.sinc(half / math.pi)

        w, p = self.modes(degree)
        return (mean_cos(w[:, None] - w, p[:, None] - p) + mean_cos(w[:, None] + w, p[:, None] + p)) / 2

    def derivative(self, order: int) -> Tensor:
        """D such that c @ D holds the coefficients of the derivative."""
        sine_to_cosine = torch.diag(self.modes()[0][: DEGREE + 1], -DEGREE)
        return torch.linalg.matrix_power(sine_to_cosine - sine_to_cosine.T, order)

    def nodes(self, count: int) -> Tensor:
        return torch.arange(float(count)) * (self.period / count)

    def project(self, f: Callable[[Tensor], Tensor]) -> Tensor:
        """Fourier coefficients of f over one period."""
        x = self.nodes(1024)
        phi = self.basis(x)
        return f(x) @ phi / phi.square().sum(0)


TIME = Axis(1.0, periodic=False)


@dataclass(frozen=True)
class Problem:
    axes: list[Axis]
    loss: Loss


def product(tables: Tensor) -> Tensor:
    return reduce(torch.mul, tables.unbind(0))


class OperatorTables:
    """Gram tables of the functions L_p u, where L_p is the coefficient of a^p in
    prod_j sum_q a^q operators[j, q]. This costs one pass over the axes, where expanding
    a Laplacian squared term by term would cost d^2 products of d tables.
    """

    def __init__(self, axes: list[Axis], operators: list[list[Tensor]]) -> None:
        self.gram = torch.stack([axis.gram() for axis in axes])
        self.operators = torch.stack([torch.stack(row) for row in operators])
        m = self.operators.shape[1]
        power = torch.cartesian_prod(torch.arange(m), torch.arange(m))
        adds_up = (power[:, None, None] == power[:, None] + power).all(-1)
        self.collect = adds_up.flatten(1).double()

    def factors(self, c: Tensor) -> Tensor:
        """[axis, power, term, mode]"""
        return c[:, None] @ self.operators

    def per_axis(self, factors: Tensor) -> Tensor:
        """[axis, pair of powers, term, term]"""
        d, m, s, _ = factors.shape
        rows = factors.flatten(1, 2)
        tables = rows @ self.gram @ rows.mT
        return tables.view(d, m, s, m, s).transpose(2, 3).reshape(d, m * m, s, s)

    def inner_products(self, tables: Tensor) -> Tensor:
        """<L_p u, L_q u>, flattened over (p, q)."""

        def times(a: Tensor, b: Tensor) -> Tensor:
            return self.collect @ (a[:, None] * b).flatten(0, 1)

        return reduce(times, tables.flatten(2).unbind(0)).sum(1)


def initial_misfit(space: Axis, data: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """|u(., 0) - data|^2 from c and the product of the spatial Gram tables."""
    at_zero = TIME.basis(torch.zeros(1))[0]
    moments = space.gram() @ data.mT
    data_norm = product(data @ moments).sum()

    def misfit(c: Tensor, mass: Tensor) -> Tensor:
        a = c[-1] @ at_zero
        return a @ (mass @ a - 2 * product(c[:-1] @ moments).sum(1)) + data_norm

    return misfit


def axis_sum(d: int, one: Tensor, g: Tensor) -> Tensor:
    """The factors [axis, term, mode] of sum_j g(x_j)."""
    return torch.where(torch.eye(d, dtype=torch.bool)[..., None], g, one)


def convection(d: int, beta: float) -> Problem:
    x = Axis(2 * math.pi, periodic=True)
    axes = [x] * d + [TIME]
    eye = x.derivative(0)
    pde = OperatorTables(axes, [[eye, beta * x.derivative(1)]] * d + [[eye, TIME.derivative(1)]])
    start = initial_misfit(x, axis_sum(d, eye[0], x.project(torch.sin)))

    def loss(c: Tensor) -> Tensor:
        tables = pde.per_axis(pde.factors(c))
        return pde.inner_products(tables)[-1] + start(c, product(tables[:-1, 0]))

    return Problem(axes, loss)


def wave(d: int, beta: float) -> Problem:
    x = Axis(1.0, periodic=False)
    axes = [x] * d + [TIME]
    eye = x.derivative(0)
    pde = OperatorTables(axes, [[eye, -4 / d * x.derivative(2)]] * d + [[eye, TIME.derivative(2)]])
    low = x.project(lambda y: torch.sin(math.pi * y))
    high = x.project(lambda y: torch.sin(beta * math.pi * y))
    start = initial_misfit(x, torch.stack([low, 0.5 ** (1 / d) * high]).expand(d, 2, -1))
    slope_at_zero = TIME.derivative(1) @ TIME.basis(torch.zeros(1))[0]
    at_ends = x.basis(torch.tensor([0.0, 1.0])).T

    def loss(c: Tensor) -> Tensor:
        tables = pde.per_axis(pde.factors(c))
        *space, time = tables[:, 0].unbind(0)
        ends = c[:-1] @ at_ends
        faces = (ends @ ends.mT).unbind(0)
        mass, walls = space[0], faces[0]
        for table, face in zip(space[1:], faces[1:], strict=True):
            mass, walls = mass * table, walls * table + mass * face
        speed = c[-1] @ slope_at_zero
        conditions = start(c, mass) + speed @ mass @ speed + (walls * time).sum()
        return pde.inner_products(tables)[-1] + conditions

    return Problem(axes, loss)


def reaction(d: int, rho: float) -> Problem:
    """The residual u_t - rho u + rho u^2 has s + s(s + 1)/2 terms of degree 2K. A series of
    that degree is held exactly by its values at 4K + 1 nodes, where products are pointwise.
    """
    x = Axis(2 * math.pi, periodic=True)
    count = 4 * DEGREE + 1
    x_values = x.basis(x.nodes(count)).T
    t_values = TIME.basis(TIME.nodes(count)).T
    t_linear = (TIME.derivative(1) - rho * TIME.derivative(0)) @ t_values
    to_modes = torch.linalg.inv(TIME.basis(TIME.nodes(count), 2 * DEGREE))
    t_gram = to_modes.T @ TIME.gram(2 * DEGREE) @ to_modes  # on x it is the identity / count
    left, right = torch.triu_indices(RANK, RANK)
    weight = rho * (2.0 - (left == right).double())[:, None]
    bump = x.project(lambda y: torch.from_numpy(truths.bump(y.numpy())))
    start = initial_misfit(x, bump.expand(d, 1, -1))

    def pairs(v: Tensor) -> Tensor:
        return v.index_select(0, left) * v.index_select(0, right)

    def loss(c: Tensor) -> Tensor:
        space = c[:-1] @ x_values
        rows = torch.cat([c[-1] @ t_linear, weight * pairs(c[-1] @ t_values)])
        table = rows @ t_gram @ rows.T
        for v in space.unbind(0):
            rows = torch.cat([v, pairs(v)])
            table = table * (rows @ rows.T)
        return table.sum() / count**d + start(c, product(space @ space.mT / count))

    return Problem([x] * d + [TIME], loss)


def biharmonic(d: int) -> Problem:
    """The equation divided by w^4. The source joins u as d fixed terms with no derivatives."""
    w = 2 * math.pi
    x = Axis(1.0, periodic=True)
    eye = x.derivative(0)
    pde = OperatorTables([x] * d, [[eye, x.derivative(2) / w**2, x.derivative(4) / (2 * w**4)]] * d)
    source = torch.zeros(d, 3, d, len(eye))
    source[:, 0] = axis_sum(d, eye[0], -2 * x.project(lambda y: torch.cos(w * y)))
    mix = torch.tensor([1.0, 0.0, 2.0])  # L_0 is the identity, L_2 half the bilaplacian
    weights = torch.outer(mix, mix).flatten()

    def loss(c: Tensor) -> Tensor:
        return weights @ pde.inner_products(pde.per_axis(torch.cat([pde.factors(c), source], 2)))

    return Problem([x] * d, loss)


CASES: dict[str, Callable[[], Problem]] = {
    "convection": partial(convection, 1, 50.0),
    "wave": partial(wave, 1, 3.0),
    "reaction": partial(reaction, 1, 5.0),
    "convection9": partial(convection, 9, 15.0),
    "wave9": partial(wave, 9, 1.0),
    "reaction9": partial(reaction, 9, 1.0),
    "biharmonic10": partial(biharmonic, 10),
}


def time_evaluation(problem: Problem) -> Seconds:
    """The median of 31 evaluations at smooth random factors near 1, after five that warm up."""
    n = torch.arange(1.0, DEGREE + 1)
    c = 0.3 * torch.randn(len(problem.axes), RANK, 2 * DEGREE + 1) / torch.cat([torch.ones(1), n, n]) ** 4
    c[:, :, 0] = 1.0
    c.requires_grad_()
    times = [timed(lambda: torch.autograd.grad(problem.loss(c), c))[1] for _ in range(5 + 31)]
    return Seconds(*map(statistics.median, zip(*times[5:], strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    args = parser.parse_args()
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    print(json.dumps({case: time_evaluation(CASES[case]()).wall for case in args.cases}))


if __name__ == "__main__":
    main()
