"""The four convergence plots of the ANaGRAM paper: median error and residual against work, by optimiser.

Each point is a whole solve at one tolerance.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import references
from cases import CASES, X_T, Case
from driver import ROOT, SPECS, Lorfsc, Spec, family, print_header, print_row, relative_error
from protocol import Array, sample

OPTIMIZERS = {"ANaGRAM": ["--optimizer=anagram"], "L-BFGS": ["--optimizer=lbfgs"], "default": []}


@dataclass(frozen=True)
class Panel:
    case: Case
    points: Array
    digits: Sequence[int]


def panels() -> dict[str, Panel]:
    square, line = sample([(0, 1)] * 2), sample([(-1, 1)])
    laplace5 = Case(Spec(SPECS / "laplace5.pde", family("x", 5)), lambda p: np.sin(np.pi * p).sum(axis=1))
    allen_cahn = Case(Spec(SPECS / "allen-cahn-walls.pde", X_T), references.allen_cahn_walls)
    times = (1 + np.arange(len(line)) % 20) / 20
    return {
        "Laplace, 2 axes": Panel(CASES["poisson2d"], square, range(2, 13, 2)),
        "Heat, 1 + 1 axes": Panel(CASES["heat"], square, range(2, 13, 2)),
        "Laplace, 5 axes": Panel(laplace5, sample([(0, 1)] * 5), range(2, 13, 2)),
        "Allen-Cahn, 1 + 1 axes": Panel(allen_cahn, np.column_stack([line, times]), range(1, 6)),
    }


def curve(lorfsc: Lorfsc, panel: Panel, options: Sequence[str], seeds: int, seconds: float) -> Array:
    """Median evaluations, CPU seconds, error and residual for each tolerance, up to the first that is missed."""
    spec, truth, rows = panel.case.spec, panel.case.truth(panel.points), []
    for digits in panel.digits:
        trials = []
        for seed in range(seeds):
            limits = [f"--tol=1e-{digits}", f"--seed={seed}", f"--max-time={seconds}"]
            run = lorfsc.solve(spec, [*options, *limits], "model", timeout=seconds + 60)
            error = relative_error(lorfsc.values(spec, run, panel.points), truth)
            trials.append([run.evaluations, run.seconds.cpu, error, run.residual, run.converged])
        *medians, converged = np.median(trials, axis=0)
        rows.append(medians)
        if converged < 1:
            break
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lorfsc", type=Path, required=True, metavar="BIN")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each run")
    parser.add_argument("--plot", type=Path, default=ROOT / "target" / "anagram.png")
    args = parser.parse_args()

    picture = Figure(figsize=(8, 6), layout="constrained")
    print_header("At the last tolerance", "Problem", "Optimiser", "`--tol`", "Error", "Residual", "CPU s")
    with tempfile.TemporaryDirectory() as scratch:
        for axes, (title, panel) in zip(picture.subplots(2, 2).flat, panels().items(), strict=True):
            axes.set(title=title, xlim=(1, 1e5), xlabel="calls of the compiled routines", xscale="log", yscale="log")
            for index, (name, options) in enumerate(OPTIMIZERS.items()):
                calls, cpu, error, residual = curve(
                    Lorfsc(args.lorfsc, Path(scratch)), panel, options, args.seeds, args.seconds
                ).T
                axes.plot(calls, error, f"C{index}o-", label=f"{name}: error")
                axes.plot(calls, residual, f"C{index}.:", label=f"{name}: residual")
                last = [f"1e-{panel.digits[len(cpu) - 1]}", f"{error[-1]:.0e}", f"{residual[-1]:.0e}", f"{cpu[-1]:.3f}"]
                print_row([title, name, *last])
    picture.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(OPTIMIZERS))
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
