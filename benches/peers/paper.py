"""Tables 1, 2, 3 and 5 and Figure 2 of the LoRFS paper, beside its published figures.

Kaminsky, Freedman and Radinsky, "Overcoming PINNs Failure Modes In High Dimension With Low-Rank Fourier Sum".
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cases import CASES
from driver import ROOT, Lorfsc, print_header, print_row, relative_error
from protocol import Array, sample

UNIT, CIRCLE = (0.0, 1.0), (0.0, 2 * np.pi)
BOXES = {
    "convection": [CIRCLE, UNIT],
    "reaction": [CIRCLE, UNIT],
    "wave": [UNIT] * 2,
    "convection9": [*[CIRCLE] * 9, UNIT],
    # Points spread over nine whole axes would all miss the peak.
    "reaction9": [*[(np.pi - 1.2, np.pi + 1.2)] * 9, UNIT],
    "wave9": [UNIT] * 10,
    "biharmonic10": [UNIT] * 10,
}
# The published means of rRMSE and rMAE.
TABLES = {
    "Table 1": {"convection": (9e-6, 8.2e-6), "reaction": (6e-4, 2e-4), "wave": (3.5e-3, 3.3e-3)},
    "Table 2": {"convection9": (6.2e-3, 6.1e-3), "reaction9": (8.2e-3, 4.09e-2), "wave9": (5.9e-5, 7.1e-5)},
    "Table 3": {"biharmonic10": (5.15e-4, 4.6e-4)},
}
PROJECTIONS = {
    1: (0.6428, 0.6033),
    2: (0.2135, 0.1776),
    3: (0.3017, 0.1908),
    4: (0.0464, 0.0245),
    5: (0.0055, 0.0024),
    10: (9e-4, 3e-4),
    20: (5.8e-4, 1.6e-4),
    30: (5.7e-4, 1.5e-4),
    40: (6.2e-4, 1.7e-4),
    50: (6e-4, 2e-4),
}
MAP_SIZES = (1, 3, 5, 10, 20, 30)
PARTS = ("tables", "projection", "map")
PUBLISHED = ("Published rRMSE", "Published rMAE")
MEASURED = ("rRMSE", "rMAE", "CPU s")


def paper_settings(rank: int = 30, degree: int = 30) -> list[str]:
    return ["--form=sum", "--optimizer=lbfgs", f"--rank={rank}", f"--degree={degree}"]


@dataclass(frozen=True)
class Trials:
    lorfsc: Lorfsc
    seeds: int
    seconds: float

    def measure(self, name: str, options: Sequence[str]) -> Array:
        """A row of rRMSE, rMAE and CPU seconds for each seed."""
        case, points = CASES[name], sample(BOXES[name])
        truth, rows = case.truth(points), []
        for seed in range(self.seeds):
            limits = [f"--seed={seed}", f"--max-time={self.seconds}"]
            run = self.lorfsc.solve(case.spec, [*options, *limits], name, timeout=self.seconds + 60)
            found = self.lorfsc.values(case.spec, run, points)
            rows.append([relative_error(found, truth), relative_error(found, truth, norm=1), run.seconds.cpu])
        return np.array(rows)


def cells(rows: Array) -> list[str]:
    return [*(f"{errors.mean():.1e} ± {errors.std():.0e}" for errors in rows.T[:2]), f"{rows[:, 2].mean():.2f}"]


def tabulate_errors(trials: Trials) -> None:
    for title, cases in TABLES.items():
        print_header(title, "Case", *PUBLISHED, "Settings", *MEASURED)
        for name, published in cases.items():
            for label, options in (("the paper's", paper_settings()), ("defaults", [])):
                print_row(
                    [name, *(f"{error:.1e}" for error in published), label, *cells(trials.measure(name, options))]
                )


def tabulate_projections(trials: Trials) -> None:
    print_header("Table 5", "Degree of the initial data", *PUBLISHED, *MEASURED)
    for degree, published in PROJECTIONS.items():
        rows = trials.measure("reaction", [*paper_settings(), f"--projection-degree={degree}"])
        print_row([str(degree), *(f"{error:.1e}" for error in published), *cells(rows)])
    print_row(["defaults", "", "", *cells(trials.measure("reaction", []))])


def map_capacity(trials: Trials, path: Path) -> None:
    labels = [str(size) for size in MAP_SIZES]
    print_header("Figure 2: rRMSE of the reaction", "Rank, by degree", *labels)
    errors = []
    for rank in MAP_SIZES:
        errors.append([trials.measure("reaction", paper_settings(rank, degree))[:, 0].mean() for degree in MAP_SIZES])
        print_row([str(rank), *(f"{error:.1e}" for error in errors[-1])])
    print("\nPublished: rank and degree must both exceed 5, and raising them further gains little.")

    picture = Figure(layout="constrained")
    axes = picture.add_subplot(xlabel="degree", ylabel="rank", title="reaction")
    picture.colorbar(axes.pcolormesh(labels, labels, errors, norm=LogNorm()), label="rRMSE")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lorfsc", type=Path, required=True, metavar="BIN")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each run")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", type=Path, default=ROOT / "target" / "rank-degree.png", help="Figure 2")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(Lorfsc(args.lorfsc, Path(scratch)), args.seeds, args.seconds)
        if "tables" in args.only:
            tabulate_errors(trials)
        if "projection" in args.only:
            tabulate_projections(trials)
        if "map" in args.only:
            map_capacity(trials, args.plot)


if __name__ == "__main__":
    main()
