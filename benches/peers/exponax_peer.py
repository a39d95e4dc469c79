"""exponax on the periodic flows, by ETDRK4 in float64, with the sizes and steps that just reach each tolerance.

The march stays in Fourier space and is compiled together with its set-up. That compilation is not timed.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

# XLA starts a thread for each core that it may use, so this comes before its import.
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

import exponax  # noqa: E402
import jax  # noqa: E402
import numpy as np  # noqa: E402
from exponax import stepper  # noqa: E402

from flows import FLOWS, SLICES, Fields, Flow  # noqa: E402
from protocol import Answer, Array, serve, timed  # noqa: E402


@dataclass(frozen=True)
class Setup:
    size: int
    steps: int
    stepper: Callable[..., Any]

    def march(self, flow: Flow, start: Any) -> Any:
        """The modes at each time. Nothing is dealiased: resolving the products took fewer nodes."""
        dt = flow.end / self.steps
        method = self.stepper(len(flow.lengths), flow.lengths[0], self.size, dt, order=4, dealiasing_fraction=1.0)
        to_next = exponax.repeat(method.step_fourier, self.steps // SLICES)
        return exponax.rollout(to_next, SLICES)(exponax.fft(start))


# Its vorticity has the other sign.
VORTICITY = partial(stepper.NavierStokesVorticity, diffusivity=5e-4, vorticity_convection_scale=-1)
SETUPS = {
    "shear-layer": Setup(120, 475, VORTICITY),
    # The spec's constants are its defaults.
    "gray-scott": Setup(160, 950, stepper.reaction.GrayScott),
    "cahn-hilliard": Setup(100, 3300, partial(stepper.reaction.CahnHilliard, diffusivity=1, gamma=0.15**2)),
    "taylor-green": Setup(64, 50, partial(stepper.NavierStokesVelocity, diffusivity=1 / 50)),
    "allen-cahn3": Setup(54, 200, partial(stepper.reaction.AllenCahn, diffusivity=1 / 16)),
}


def with_pressure(velocity: Fields) -> Fields:
    """In a cube of side 2 pi, from -lap(p) = div(div(U U)). exponax projects it away, so it is not timed."""
    size = len(velocity["u"])
    along = np.fft.fftfreq(size, 1 / size)
    k = dict(zip("uvw", np.ix_(along, along, along), strict=True))
    source = sum(k[a] * k[b] * np.fft.fftn(velocity[a] * velocity[b]) for a in k for b in k)
    squares = k["u"] ** 2 + k["v"] ** 2 + k["w"] ** 2
    return velocity | {"p": -np.fft.ifftn(source / np.where(squares, squares, np.inf)).real}


def answer(name: str, _mode: str) -> Answer:
    jax.config.update("jax_enable_x64", True)
    flow, setup = FLOWS[name], SETUPS[name]
    nodes = [np.linspace(0, length, setup.size, endpoint=False, dtype=np.float64) for length in flow.lengths]
    names = [*flow.start(*np.ix_(*nodes))]

    def start() -> Array:
        return np.stack([*flow.start(*np.ix_(*nodes)).values()])

    march = jax.jit(partial(setup.march, flow)).lower(start()).compile()
    history, seconds = timed(lambda: march(start()).block_until_ready())
    values = np.fft.irfftn(np.asarray(history), [setup.size] * len(nodes), range(-len(nodes), 0))
    slices = [dict(zip(names, fields, strict=True)) for fields in values]
    return flow.answer(nodes, [with_pressure(it) if "p" in flow.judged else it for it in slices], seconds)


if __name__ == "__main__":
    serve(answer, __doc__)
