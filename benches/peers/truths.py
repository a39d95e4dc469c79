"""Solutions in closed form, or as one integral. Each row of `p` is a point; time comes last."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import iv

from protocol import Array


def convection(p: Array, beta: float = 50.0) -> Array:
    return np.sin(p[:, :-1] - beta * p[:, -1:]).sum(axis=1)


def bump(x: Array) -> Array:
    return np.exp(-((x - np.pi) ** 2) / (2 * (np.pi / 4) ** 2))


def reaction(p: Array, rho: float = 5.0) -> Array:
    h = bump(p[:, :-1]).prod(axis=1)
    grown = h * np.exp(rho * p[:, -1])
    return grown / (grown + 1 - h)


def wave(p: Array, beta: float = 3.0) -> Array:
    def mode(k: float) -> Array:
        return np.sin(k * np.pi * p[:, :-1]).prod(axis=1) * np.cos(2 * k * np.pi * p[:, -1])

    return mode(1.0) + 0.5 * mode(beta)


def heat(p: Array) -> Array:
    return np.sin(np.pi * p[:, 0]) * np.exp(-(np.pi**2) * p[:, 1] / 4)


def poisson2d(p: Array) -> Array:
    return np.sin(np.pi * p).prod(axis=1)


def poisson(p: Array) -> Array:
    return np.sin(np.pi * p).prod(axis=1) * 2 * np.cos(np.pi * p).sum(axis=1)


def biharmonic(p: Array) -> Array:
    return np.cos(2 * np.pi * p).sum(axis=1)


def burgers(p: Array) -> Array:
    """The Cole-Hopf integral, by the trapezoidal rule in the heat kernel's own variable."""
    nu = 0.01 / np.pi
    z = np.linspace(-12.0, 12.0, 401)
    y = np.pi * (p[:, :1] - np.sqrt(4 * nu * p[:, 1:]) * z)
    weight = np.exp(-(z**2) - np.cos(y) / (2 * np.pi * nu))
    return -(np.sin(y) * weight).sum(axis=1) / weight.sum(axis=1)


def screened(p: Array) -> Array:
    """The source diffused for a time s/10, averaged with weight exp(-s), on a logarithmic grid of s."""
    step = 0.25
    s = np.exp(np.arange(-32, 4, step))
    k = np.arange(18)
    diffused = (np.where(k, 2, 1) * iv(k, 1))[:, None] * np.exp(-np.outer(k**2, s) / 10)
    return np.prod([np.cos(np.outer(x, k)) @ diffused for x in p.T], axis=0) @ (step * s * np.exp(-s))


def random_diffusion(p: Array) -> Array:
    """The flux a u_x is c - x, with the c that brings u back to zero at x = 1."""
    nodes, weights = leggauss(64)

    def moments(end: Array) -> tuple[Array, Array]:
        s = end * (nodes + 1) / 2
        a = 1 + sum(0.5 / k**2 * p[:, k, None] * np.sin(k * np.pi * s) for k in range(1, p.shape[1]))
        return (end / a) @ weights / 2, (end * s / a) @ weights / 2

    (zeroth, first), (all_zeroth, all_first) = moments(p[:, :1]), moments(np.ones(1))
    return all_first / all_zeroth * zeroth - first
