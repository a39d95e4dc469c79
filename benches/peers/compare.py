"""Times lorfsc against Dedalus, torchtt and PyTorch, on one thread each. docs/benchmarks.md has the method."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from cases import CASES
from driver import HERE, ROOT, Lorfsc, Run, Spec, print_header, print_row, relative_error
from protocol import Answer, Seconds

BOTH, STEPPED = ["direct", "stepped"], ["stepped"]
DEDALUS = {
    "convection": BOTH,
    "wave": BOTH,
    "heat": BOTH,
    "poisson2d": ["direct"],
    **dict.fromkeys(["reaction", "burgers", "kdv", "kuramoto", "allen-cahn", "navier-stokes"], STEPPED),
}
TORCHTT = {name: ["amen"] for name in ("poisson10", "poisson20", "poisson50", "screened8", "random-diffusion")}
PYTORCH = ["convection", "wave", "reaction", "convection9", "wave9", "reaction9", "biharmonic10"]
GRADIENT = "gradient"
TIMES = "CPU (wall) ms"
DIGITS = range(1, 15)
# Past this many seconds, noise is small beside the cost of running again.
LONG = 1.0
ONE_THREAD = os.environ | dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_MAX_THREADS"), "1"
)


@dataclass(frozen=True)
class Mark:
    """One run, labelled with its mode or its tolerance."""

    label: str
    error: float
    seconds: Seconds


@dataclass(frozen=True)
class Race:
    case: str
    peer: Mark
    attempts: list[Mark]
    ours: Mark | None  # none if no tolerance reached the peer's error

    @property
    def ratio(self) -> float:
        return self.peer.seconds.cpu / self.ours.seconds.cpu if self.ours else 0.0


@dataclass(frozen=True)
class Referee:
    lorfsc: Lorfsc
    repeats: int
    timeout: float

    def fastest(self, first: Seconds, again: Callable[[], Run | Answer]) -> Seconds:
        times = [first, *(again().seconds for _ in range(self.repeats - 1 if first.cpu < LONG else 0))]
        return Seconds(*map(min, zip(*times, strict=True)))

    def ask(self, peer: Sequence[str | Path], name: str, mode: str) -> Answer:
        """A fresh process every time, so that no cache outlives a run."""
        path = self.lorfsc.scratch / "answer.npz"
        subprocess.run([*peer, name, mode, path], env=ONE_THREAD, stdout=subprocess.DEVNULL, check=True)
        return Answer.load(path)

    def chase(self, spec: Spec, error_of: Callable[[Run], float], target: float) -> tuple[list[Mark], Mark | None]:
        """Tightens the tolerance until the true error is at most `target`."""
        attempts: list[Mark] = []
        for digits in DIGITS:
            solve = partial(self.lorfsc.solve, spec, [f"--tol=1e-{digits}"], spec.path.stem, self.timeout)
            try:
                run = solve()
                error = error_of(run)
            except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as fault:
                print(fault, fault.stderr or "", sep="\n", file=sys.stderr)
                break
            label = f"1e-{digits}" + ("" if run.converged else " (exit 3)")
            if error <= target:
                return attempts, Mark(label, error, self.fastest(run.seconds, solve))
            attempts.append(Mark(label, error, run.seconds))
        return attempts, None

    def race(self, peer: Sequence[str | Path], name: str, modes: Sequence[str]) -> Race:
        answers = {mode: self.ask(peer, name, mode) for mode in modes}
        mode, answer = min(answers.items(), key=lambda item: item[1].seconds.cpu)
        truth = CASES[name].truth(answer.points)
        seconds = self.fastest(answer.seconds, partial(self.ask, peer, name, mode))
        theirs = Mark(mode, relative_error(answer.values, truth), seconds)
        if not math.isfinite(theirs.error):
            sys.exit(f"{name}: the peer's solution is not finite")

        def error(run: Run) -> float:
            return relative_error(self.lorfsc.values(CASES[name].spec, run, answer.points), truth)

        return Race(name, theirs, *self.chase(CASES[name].spec, error, theirs.error))


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def cells(mark: Mark | None) -> list[str]:
    if mark is None:
        return ["not reached", "", ""]
    return [mark.label, f"{mark.error:.1e}", f"{figure(1e3 * mark.seconds.cpu)} ({figure(1e3 * mark.seconds.wall)})"]


def print_mean(ratios: Sequence[float], blanks: int) -> None:
    """A case that was not reached has a ratio of zero, and so has the mean."""
    print_row(["**Geometric mean**", *[""] * blanks, f"**{figure(geometric_mean(ratios) if all(ratios) else 0)}**"])


def print_races(title: str, pending: Iterable[Race]) -> list[Race]:
    print_header(
        f"Against {title}",
        "Case",
        "Mode",
        "Their error",
        f"Their {TIMES}",
        "`--tol`",
        "Our error",
        f"Our {TIMES}",
        "Speed-up",
    )
    races = []
    for race in pending:
        print_row([race.case, *cells(race.peer), *cells(race.ours), figure(race.ratio)])
        races.append(race)
    print_mean([race.ratio for race in races], blanks=6)
    return races


def tabulate_gradients(lorfsc: Lorfsc, python: Path) -> None:
    print_header("One loss and gradient at rank and degree 30", "Case", "PyTorch ms", "Our ms", "Speed-up")
    command: list[str | Path] = [python, HERE / "torch_peer.py", *PYTORCH]
    ratios = []
    for name, theirs in json.loads(subprocess.check_output(command, env=ONE_THREAD)).items():
        ours = lorfsc.evaluation_seconds(CASES[name].spec)
        ratios.append(theirs / ours)
        print_row([name, figure(1e3 * theirs), figure(1e3 * ours), figure(theirs / ours)])
    print_mean(ratios, blanks=2)


def draw(races: Sequence[Race], path: Path) -> None:
    columns = min(5, len(races))
    rows = math.ceil(len(races) / columns)
    picture = Figure(figsize=(2.8 * columns + 0.5, 2.4 * rows + 0.5), layout="constrained")
    for index, race in enumerate(races):
        axes = picture.add_subplot(rows, columns, index + 1, title=race.case)
        marks = [*race.attempts, *filter(None, [race.ours])]
        times, theirs = [mark.seconds.cpu for mark in marks], race.peer.seconds.cpu
        axes.loglog(times, [mark.error for mark in marks], "o-", label="lorfsc")
        axes.loglog(theirs, race.peer.error, "s", label="Dedalus" if race.case in DEDALUS else "torchtt")
        axes.set_xlim(min([*times, theirs]) / 4, max([*times, theirs]) * 4)
        axes.set_ylim(1e-16, 1)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    picture.supxlabel("CPU seconds")
    picture.supylabel("relative L2 error")
    picture.savefig(path)


def main() -> None:
    names = [*DEDALUS, *TORCHTT, GRADIENT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(names)}; by default all")
    parser.add_argument("--lorfsc", type=Path, required=True, metavar="BIN")
    parser.add_argument("--dedalus", type=Path, required=True, metavar="PYTHON", help="has Dedalus")
    parser.add_argument("--torch", type=Path, required=True, metavar="PYTHON", help="has PyTorch and torchtt")
    parser.add_argument("--repeats", type=int, default=5, help="the fastest of this many short runs counts")
    parser.add_argument("--timeout", type=float, default=40, help="seconds allowed for each of our solves")
    parser.add_argument("--plot", type=Path, default=ROOT / "target" / "peers.png", help="error against time")
    args = parser.parse_args()
    if unknown := sorted(set(args.cases) - set(names)):
        parser.error(f"no such case: {', '.join(unknown)}")
    chosen = args.cases or names

    races = []
    with tempfile.TemporaryDirectory() as scratch:
        referee = Referee(Lorfsc(args.lorfsc, Path(scratch)), args.repeats, args.timeout)
        for title, peer, table in (
            ("Dedalus", [args.dedalus, HERE / "dedalus_peer.py"], DEDALUS),
            ("torchtt", [args.torch, HERE / "tt_peer.py"], TORCHTT),
        ):
            if cases := {name: modes for name, modes in table.items() if name in chosen}:
                races += print_races(title, (referee.race(peer, name, modes) for name, modes in cases.items()))
        if GRADIENT in chosen:
            tabulate_gradients(referee.lorfsc, args.torch)
    if races:
        args.plot.parent.mkdir(parents=True, exist_ok=True)
        draw(races, args.plot)


if __name__ == "__main__":
    main()
