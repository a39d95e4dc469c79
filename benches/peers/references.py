"""Solutions with no closed form, by spectral methods and ETDRK4 (Cox and Matthews), far finer than any peer.

`refine` multiplies the modes and the steps. Run this file to see how much that changes each solution.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray
from scipy import fft

from protocol import Array, sample

Modes = NDArray[Any]
VORTICITY = Path(__file__).parent / "specs" / "vorticity.npy"


def advance(v: Modes, rates: Modes, forcing: Callable[[Modes], Modes], h: float, steps: int) -> Modes:
    """Steps of v' = rates v + forcing(v). Means over a circle keep the weights from cancelling."""
    z = h * rates[..., None] + np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
    e = np.exp(z)
    weights = (
        (np.exp(z / 2) - 1) / z,
        (e * (4 - 3 * z + z**2) - 4 - z) / z**3,
        (e * (z - 2) + 2 + z) / z**3,
        (e * (4 - z) - 4 - 3 * z - z**2) / z**3,
    )
    q, first, middle, last = (h * (w if np.iscomplexobj(v) else w.real).mean(-1) for w in weights)
    half = np.exp(h * rates / 2)
    for _ in range(steps):
        fv = forcing(v)
        a = half * v + q * fv
        fa = forcing(a)
        fb = forcing(half * v + q * fa)
        fc = forcing(half * a + q * (2 * fb - fv))
        v = half**2 * v + first * fv + 2 * middle * (fa + fb) + last * fc
    return v


def march(
    p: Array, v: Modes, rates: Modes, forcing: Callable[[Modes], Modes], read: Callable[[Modes, Array], Array], h: float
) -> Array:
    """Values at points that share a few times. The first steps are graded, for data that are rough."""
    values, now = np.empty(len(p)), 0.0
    for stop in np.union1d(p[:, -1], p[:, -1].min() / 2.0 ** np.arange(16)):
        steps = max(4, int(np.ceil((stop - now) / h)))
        v, now = advance(v, rates, forcing, (stop - now) / steps, steps), stop
        due = p[:, -1] == stop
        values[due] = read(v, p[due, :-1])
    return values


def advected(
    p: Array, start: Callable[[Array], Array], symbol: Callable[[Modes], Modes], speed: float, size: int, h: float
) -> Array:
    """u_t + speed u u_x = symbol(d/dx) u, with period 2."""
    d = 1j * np.pi * np.arange(size // 2 + 1)
    return march(
        p,
        np.fft.rfft(start(2 * np.arange(size, dtype=float) / size)),
        symbol(d),
        lambda v: -speed / 2 * d * np.fft.rfft(np.fft.irfft(v) ** 2),
        lambda v, x: (np.exp(x * d) @ (np.where(d, 2, 1) * v)).real / size,
        h,
    )


def kdv(p: Array, refine: int = 1) -> Array:
    return advected(p, lambda x: np.cos(np.pi * x), lambda d: -0.0025 * d**3, 1, 384 * refine, 1e-4 / refine)


def kuramoto(p: Array, refine: int = 1) -> Array:
    def symbol(d: Modes) -> Modes:
        return -5 / (3 * np.pi**2) * d**2 - 5 / (27 * np.pi**4) * d**4

    return advected(p, lambda x: -np.sin(np.pi * x), symbol, 5 / np.pi, 128 * refine, 2e-4 / refine)


def allen_cahn(p: Array, refine: int = 1) -> Array:
    """The solution is even, so this is Legendre-Galerkin on [0, 1] with natural ends."""
    size = 720 * refine
    z, weights = legendre.leggauss(size + 1)
    series = np.diag(np.sqrt(np.arange(size) + 0.5))
    slopes = 2 * legendre.legvander(z, size - 2) @ legendre.legder(series)
    _, singular, rotation = np.linalg.svd(np.sqrt(weights)[:, None] * slopes, full_matrices=False)
    series = series @ rotation.T
    to_nodes = legendre.legvander(z, size - 1) @ series
    to_modes, x = to_nodes.T * weights, (z + 1) / 2
    return march(
        p,
        to_modes @ (x**2 * np.cos(np.pi * x)),
        5 - 1e-4 * singular**2,
        lambda v: -5 * (to_modes @ (to_nodes @ v) ** 3),
        lambda v, x: legendre.legval(2 * abs(x[:, 0]) - 1, series @ v),
        2e-3 / refine,
    )


def allen_cahn_walls(p: Array, refine: int = 1) -> Array:
    """u + 1 is even and vanishes at the ends, so it is a series of odd quarter cosines."""
    size = 1024 * refine
    k, x = np.pi * (np.arange(size) + 0.5), (np.arange(size) + 0.5) / size

    def forcing(v: Modes) -> Modes:
        u = fft.dct(v, 4) / 2 - 1
        return fft.dct(5 * (u - u**3), 4) / size

    start = fft.dct(x**2 * np.cos(np.pi * x) + 1, 4) / size
    return march(p, start, -1e-3 * k**2, forcing, lambda v, at: np.cos(at * k) @ v - 1, 1e-3 / refine)


def vorticity(size: int, start: Array | None = None) -> Array:
    """The initial vorticity's Fourier interpolant, on a square grid that is at least as fine as its own."""
    data = np.load(VORTICITY) if start is None else start
    k = fft.fftfreq(len(data), 1 / len(data))
    waves = np.exp(2j * np.pi * np.outer(np.arange(size) / size, k))
    return (waves @ fft.fft2(data, norm="forward") @ waves.T).real


def navier_stokes(p: Array, refine: int = 1, start: Array | None = None) -> Array:
    size = 144 * refine
    dx = 2j * np.pi * fft.fftfreq(size, 1 / size)[:, None]
    dy = 2j * np.pi * np.arange(size // 2 + 1)
    laplacian = (dx**2 + dy**2).real
    stream = -1 / np.where(laplacian, laplacian, np.inf)
    phase = 2 * np.pi * np.add.outer(np.arange(size), np.arange(size)) / size
    source = fft.rfft2(0.1 * (np.sin(phase) + np.cos(phase)))

    def forcing(w: Modes) -> Modes:
        psi_x, psi_y, w_x, w_y = (fft.irfft2(d * f) for f in (stream * w, w) for d in (dx, dy))
        return source - fft.rfft2(psi_y * w_x - psi_x * w_y)

    def read(w: Modes, at: Array) -> Array:
        rows = np.exp(at[:, :1] * dx.T) @ (np.where(dy, 2, 1) * w)
        return (rows * np.exp(at[:, 1:] * dy)).sum(axis=1).real / size**2

    return march(p, fft.rfft2(vorticity(size, start)), 1e-4 * laplacian, forcing, read, 0.01 / refine)


def main() -> None:
    for solution in (kdv, kuramoto, allen_cahn, allen_cahn_walls, navier_stokes):
        axes, end = (2, 10) if solution is navier_stokes else (1, 1)
        space = sample([(-1, 1)] * axes, 1000)
        points = np.column_stack([space, end * (1 + np.arange(len(space)) % 20) / 20])
        usual, finer = solution(points), solution(points, 2)
        print(f"{solution.__name__}: {np.linalg.norm(usual - finer) / np.linalg.norm(finer):.1e}", flush=True)


if __name__ == "__main__":
    main()
