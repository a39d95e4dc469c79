"""Tables 1, 2, 3 and 5, Figure 2 and the Navier-Stokes experiment of the LoRFS paper, beside its published figures.

Kaminsky, Freedman and Radinsky, "Overcoming PINNs Failure Modes In High Dimension With Low-Rank Fourier Sum".
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import references
from cases import CASES, Case
from driver import ROOT, Lorfsc, Run, print_header, print_row, relative_error
from protocol import Array, sample

UNIT, CIRCLE = (0.0, 1.0), (0.0, 2 * np.pi)
Box = list[tuple[float, float]]


class Published(NamedTuple):
    """Means over five seeds."""

    rmse: float
    mae: float

    def beside(self, found: "Measured") -> list[str]:
        holds = found.rmse <= self.rmse and found.mae <= self.mae
        return [*(f"{error:.2e}" for error in self), *found.cells(), "yes" if holds else "no"]

    def tolerance(self) -> str:
        """Ends a run once it is well past the paper."""
        return f"--tol={self.rmse / 10:.1e}"


class Measured(NamedTuple):
    """Means over the seeds, and the largest rRMSE."""

    rmse: float
    worst: float
    mae: float
    runs: list[Run]

    def cells(self) -> list[str]:
        cpu = np.mean([run.seconds.cpu for run in self.runs])
        return [f"{self.rmse:.2e}", f"{self.worst:.2e}", f"{self.mae:.2e}", f"{cpu:.2f}"]


# Tables 1, 2 and 3.
TABLES: dict[str, tuple[Published, Box]] = {
    "convection": (Published(9e-6, 8.2e-6), [CIRCLE, UNIT]),
    "reaction": (Published(6e-4, 2e-4), [CIRCLE, UNIT]),
    "wave": (Published(3.5e-3, 3.3e-3), [UNIT] * 2),
    "convection9": (Published(6.2e-3, 6.1e-3), [*[CIRCLE] * 9, UNIT]),
    "reaction9": (Published(8.2e-3, 4.09e-2), [*[CIRCLE] * 9, UNIT]),
    "wave9": (Published(5.9e-5, 7.1e-5), [UNIT] * 10),
    "biharmonic10": (Published(5.15e-4, 4.6e-4), [UNIT] * 10),
}
# Points spread over nine whole axes all but miss the peak.
PEAKS = {"reaction9": [*[(np.pi - 1.2, np.pi + 1.2)] * 9, UNIT]}
# Table 5.
PROJECTIONS = {
    1: Published(0.6428, 0.6033),
    2: Published(0.2135, 0.1776),
    3: Published(0.3017, 0.1908),
    4: Published(0.0464, 0.0245),
    5: Published(0.0055, 0.0024),
    10: Published(9e-4, 3e-4),
    20: Published(5.8e-4, 1.6e-4),
    30: Published(5.7e-4, 1.5e-4),
    40: Published(6.2e-4, 1.7e-4),
    50: Published(6e-4, 2e-4),
}
NAVIER_STOKES = Published(0.07345, 0.06811)
# An early residual spoils all later times, and the stream function would bend to suit the vorticity's equation.
# These were chosen on other draws than those that are reported.
FLOW_WEIGHTS = {
    r"^(w_t .*) = (.*)$": r"(1.2 - t/10)*(\1 - (\2)) = 0",
    r"^lap\(psi\) .*$": r"\g<0>  weight 10",
    r"^w = w0 .*$": r"\g<0>  weight 0.5",
}
MAP_SIZES = (1, 3, 5, 10, 20, 30)
RANK = DEGREE = 30
COLUMNS = ("Published rRMSE", "Published rMAE", "rRMSE", "Worst rRMSE", "rMAE", "CPU s", "At or below")


def paper_settings(rank: int = RANK, degree: int = DEGREE) -> list[str]:
    return ["--form=sum", "--optimizer=lbfgs", f"--rank={rank}", f"--degree={degree}"]


@dataclass(frozen=True)
class Trials:
    lorfsc: Lorfsc
    seeds: int
    seconds: float
    plot: Path

    def measure(self, case_for: Callable[[int], Case], samples: Sequence[Array], options: Sequence[str]) -> Measured:
        """Each error is that of the sample on which it is largest."""
        errors, runs = [], []
        for seed in range(self.seeds):
            case, limits = case_for(seed), [f"--seed={seed}", f"--max-time={self.seconds}"]
            runs.append(self.lorfsc.solve(case.spec, [*options, *limits], f"seed{seed}", timeout=self.seconds + 60))
            pairs = [(self.lorfsc.values(case.spec, runs[-1], points), case.truth(points)) for points in samples]
            errors.append([max(relative_error(*pair, norm=norm) for pair in pairs) for norm in (2, 1)])
        rmse, mae = np.transpose(errors)
        return Measured(rmse.mean(), rmse.max(), mae.mean(), runs)

    def named(self, name: str, options: Sequence[str], case_for: Callable[[int], Case] | None = None) -> Measured:
        boxes = [TABLES[name][1], *([PEAKS[name]] if name in PEAKS else [])]
        return self.measure(case_for or (lambda _: CASES[name]), [sample(box) for box in boxes], options)

    def terms_in_use(self, run: Run) -> int:
        path = self.lorfsc.scratch / "coefficients.npz"
        subprocess.run([self.lorfsc.binary, "export", run.model, "--coefficients", "-o", path], check=True)
        with np.load(path) as arrays:
            return int(arrays["u/0/0/0"].any(axis=0).sum())

    def with_random_guess(self, name: str, seed: int) -> Case:
        """A guess of full rank leaves the solver no term to choose. Each factor is a smooth bump at a random place."""
        case, random = CASES[name], np.random.default_rng(seed)
        waves = [f"{2 * np.pi / high}*{axis}" for axis, (_, high) in zip(case.spec.axes, TABLES[name][1], strict=True)]

        def term() -> str:
            factors = (f"exp(cos({wave} + {random.uniform(*CIRCLE)})/2)" for wave in waves)
            return "*".join([f"{random.normal(scale=1e-3):.9f}", *factors])

        text = f"{case.spec.path.read_text()}guess u = {' + '.join(term() for _ in range(RANK))}\n"
        return replace(case, spec=replace(case.spec, path=self.write(f"{name}.pde", text)))

    def with_random_vorticity(self, is_weighted: bool, seed: int) -> Case:
        """A draw from the Fourier neural operator benchmark's law, on its grid of 64 by 64."""
        spec, k = CASES["navier-stokes"].spec, np.fft.fftfreq(64, 1 / 64)
        text = spec.path.read_text()
        for pattern, weighted in FLOW_WEIGHTS.items() if is_weighted else ():
            text = re.sub(pattern, weighted, text, flags=re.MULTILINE)
        path = self.write(spec.path.name, text)
        spectrum = np.sqrt(2) * 7**1.5 * (4 * np.pi**2 * np.add.outer(k**2, k**2) + 49) ** -1.25
        spectrum[0, 0] = spectrum[32] = spectrum[:, 32] = 0
        noise = np.random.default_rng([1, seed]).normal(size=(64, 64))
        start = 64 * np.fft.ifft2(spectrum * np.fft.fft2(noise)).real
        np.save(path.parent / references.VORTICITY.name, start)
        return Case(replace(spec, path=path), partial(references.navier_stokes, start=start))

    def write(self, name: str, text: str) -> Path:
        path = self.lorfsc.scratch / "made" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


def tables(trials: Trials) -> None:
    print_header("Tables 1, 2 and 3 by the paper's settings", "Case", *COLUMNS, "Terms in use")
    for name, (published, _) in TABLES.items():
        found = trials.named(name, [*paper_settings(), published.tolerance()])
        print_row([name, *published.beside(found), str(max(map(trials.terms_in_use, found.runs)))])


def random_start(trials: Trials) -> None:
    print_header("The same from 30 random terms", "Case", *COLUMNS)
    for name, (published, _) in TABLES.items():
        options = [*paper_settings(), published.tolerance()]
        print_row([name, *published.beside(trials.named(name, options, partial(trials.with_random_guess, name)))])


def defaults(trials: Trials) -> None:
    print_header("The same with no options", "Case", *COLUMNS)
    for name, (published, _) in TABLES.items():
        print_row([name, *published.beside(trials.named(name, []))])


def projection(trials: Trials) -> None:
    print_header("Table 5", "Degree of the initial data", *COLUMNS)
    for degree, published in PROJECTIONS.items():
        options = [*paper_settings(), f"--projection-degree={degree}", TABLES["reaction"][0].tolerance()]
        print_row([str(degree), *published.beside(trials.named("reaction", options))])


def capacity_map(trials: Trials) -> None:
    def error(rank: int, degree: int) -> str:
        options = [*paper_settings(rank, degree), TABLES["reaction"][0].tolerance()]
        return f"{trials.named('reaction', options).rmse:.1e}"

    labels, rows = [str(size) for size in MAP_SIZES], []
    print_header("Figure 2: rRMSE of the reaction", "Rank, by degree", *labels)
    for rank in MAP_SIZES:
        rows.append([error(rank, degree) for degree in MAP_SIZES])
        print_row([str(rank), *rows[-1]])

    picture = Figure(figsize=(5.5, 4), layout="constrained")
    axes = picture.add_subplot(xlabel="degree", ylabel="rank", title="rRMSE of the reaction")
    axes.pcolormesh(labels, labels, np.array(rows, dtype=float), norm=LogNorm(vmax=30), cmap="Blues")
    for (row, column), cell in np.ndenumerate(np.array(rows)):
        axes.text(column, row, cell, ha="center", va="center", fontsize=9)
    trials.plot.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(trials.plot)


def navier_stokes(trials: Trials, label: str, options: Sequence[str], is_weighted: bool = False) -> None:
    space = sample([UNIT] * 2)
    points = np.column_stack([space, (1 + np.arange(len(space)) % 20) / 2])
    print_header(f"Navier-Stokes by {label}", *COLUMNS)
    case_for = partial(trials.with_random_vorticity, is_weighted)
    found = trials.measure(case_for, [points], [*options, NAVIER_STOKES.tolerance()])
    print_row(NAVIER_STOKES.beside(found))


PARTS: dict[str, Callable[[Trials], None]] = {
    "tables": tables,
    "random-start": random_start,
    "defaults": defaults,
    "projection": projection,
    "map": capacity_map,
    "flow": partial(navier_stokes, label="the paper's settings", options=paper_settings()),
    "flow-weighted": partial(navier_stokes, label="those, with weights", options=paper_settings(), is_weighted=True),
    "flow-defaults": partial(navier_stokes, label="the default solver", options=[]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lorfsc", type=Path, required=True, metavar="BIN")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each run")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", type=Path, default=ROOT / "target" / "rank-degree.png", help="Figure 2")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(Lorfsc(args.lorfsc, Path(scratch)), args.seeds, args.seconds, args.plot)
        for part in args.only:
            PARTS[part](trials)


if __name__ == "__main__":
    main()
