"""How a peer's process hands its result to the comparison, which judges it."""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
T = TypeVar("T")


class Seconds(NamedTuple):
    cpu: float
    wall: float


def timed(work: Callable[[], T]) -> tuple[T, Seconds]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, Seconds(time.process_time() - cpu, time.perf_counter() - wall)


def sample(box: Sequence[tuple[float, float]], count: int = 10_000) -> Array:
    """Seeded uniform points, one to a row."""
    low, high = np.transpose(box)
    return np.random.default_rng(0).uniform(low, high, (count, len(box)))


def waves(nodes: Array, x: Array) -> Array:
    """The matrix that takes values at equally spaced nodes from zero to their Fourier interpolant at x."""
    k = 2 * np.pi * np.fft.fftfreq(len(nodes), nodes[1])
    return np.fft.fft(np.exp(1j * np.outer(x, k))).real / len(nodes)


@dataclass(frozen=True)
class Answer:
    """A solution at points. Their columns follow the spec's axes."""

    points: Array
    values: Array
    seconds: Seconds

    def save(self, path: Path) -> None:
        np.savez(path, points=self.points, values=self.values, seconds=self.seconds)

    @staticmethod
    def load(path: Path) -> "Answer":
        with np.load(path) as data:
            return Answer(data["points"], data["values"], Seconds(*data["seconds"]))


def serve(answer: Callable[[str, str], Answer], description: str | None) -> None:
    """A peer's command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("case")
    parser.add_argument("mode")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    answer(args.case, args.mode).save(args.output)
