"""Times lorfsc's integrator against Dedalus, exponax and SciPy's Radau. docs/benchmarks.md has the method."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compare import TIMES, Mark, Race, Referee, cells, figure, print_mean, print_races
from driver import HERE, SPECS, Lorfsc, Run, Spec, print_header, print_row, relative_error
from flows import FLOWS, Flow
from protocol import Array

SCRIPTS = {"Dedalus": HERE / "dedalus_flows.py", "exponax": HERE / "exponax_peer.py"}


class Stiff(NamedTuple):
    rtol: str  # the loosest power of ten at which Radau's reports have six digits, or eight in the chain
    truths: dict[str, float]  # by Radau at 1e-11; at 1e-9 they differ by under 3e-12


STIFF = {
    "stiff-kinetics": Stiff("1e-5", {"aT": 5.208345176798e-8, "bT": 2.083338177925e-13}),
    "species-chain": Stiff("1e-6", {"centre": 108.5687642615058}),
}


def worst_field(flow: Flow, values: Array) -> float:
    pairs = zip(values.T, flow.stored(flow.judged).T, strict=True)
    return float(np.max([relative_error(found, truth) for found, truth in pairs]))


def peer_mark(referee: Referee, flow: Flow, peer: str, python: Path) -> Mark:
    ask = partial(referee.ask, [python, SCRIPTS[peer]], flow.name, "stepped")
    answer = ask()
    error = worst_field(flow, answer.values)
    # Some peers were tuned to 0.98 of the tolerance. The table shows a slight excess, which only favours them.
    if not error <= 2 * flow.tolerance:
        sys.exit(f"{flow.name}: {peer} has an error of {error:.1e}, so it needs tuning again")
    return Mark(peer, error, referee.fastest(answer.seconds, ask))


def our_mark(referee: Referee, flow: Flow) -> Mark | None:
    """None unless the solve converges, and is truly within the tolerance."""
    spec, points = Spec(SPECS / f"{flow.name}.pde", flow.axes), flow.stored(flow.axes)
    solve = partial(referee.lorfsc.solve, spec, [f"--tol={flow.tolerance}"], flow.name, referee.timeout)
    try:
        run = solve()
        values = [referee.lorfsc.values(replace(spec, field=field), run, points) for field in flow.judged]
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as fault:
        print(fault, fault.stderr or "", sep="\n", file=sys.stderr)
        return None
    error = worst_field(flow, np.column_stack(values))
    if not (run.converged and error <= flow.tolerance):
        print(f"{flow.name}: exit {0 if run.converged else 3} with an error of {error:.1e}", file=sys.stderr)
        return None
    return Mark(f"{flow.tolerance:.0e}", error, referee.fastest(run.seconds, solve))


def tabulate_flows(referee: Referee, flows: Sequence[Flow], pythons: dict[str, Path]) -> None:
    theirs = [f"{peer} {column}" for peer in pythons for column in ("error", TIMES)]
    print_header("Flows", "Case", *theirs, "`--tol`", "Our error", f"Our {TIMES}", "Speed-up")
    ratios = []
    for flow in flows:
        # exponax has no walls.
        able = [peer for peer in pythons if peer == "Dedalus" or not flow.is_channel]
        marks = {peer: peer_mark(referee, flow, peer, pythons[peer]) for peer in able}
        race = Race(flow.name, min(marks.values(), key=lambda mark: mark.seconds.cpu), [], our_mark(referee, flow))
        theirs = [cell for peer in pythons for cell in cells(marks.get(peer))[1:]]
        print_row([flow.name, *theirs, *cells(race.ours), figure(race.ratio)])
        ratios.append(race.ratio)
    print_mean(ratios, blanks=len(theirs) + 3)


def race_radau(referee: Referee, name: str) -> Race:
    rtol, truths = STIFF[name]

    def worst_report(values: Sequence[float]) -> float:
        return float(np.max(np.abs(np.divide(values, [*truths.values()]) - 1)))

    def error(run: Run) -> float:
        return worst_report([run.reports.get(report) or np.nan for report in truths])

    ask = partial(referee.ask, [sys.executable, HERE / "radau_peer.py"], name, rtol)
    answer = ask()
    theirs = Mark(f"rtol {rtol}", worst_report(answer.values[0]), referee.fastest(answer.seconds, ask))
    spec = Spec(SPECS / f"{name}.pde", ["t"], keeps_reports=True)
    return Race(name, theirs, *referee.chase(spec, error, theirs.error))


def main() -> None:
    names = [*FLOWS, *STIFF]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(names)}; by default all")
    parser.add_argument("--lorfsc", type=Path, required=True, metavar="BIN")
    parser.add_argument("--dedalus", type=Path, metavar="PYTHON", help="has Dedalus; without it exponax races alone")
    parser.add_argument("--repeats", type=int, default=5, help="the fastest of this many short runs counts")
    parser.add_argument("--timeout", type=float, default=40, help="seconds allowed for each of our solves")
    args = parser.parse_args()
    if unknown := sorted(set(args.cases) - set(names)):
        parser.error(f"no such case: {', '.join(unknown)}")
    chosen = args.cases or names
    flows = [FLOWS[name] for name in chosen if name in FLOWS]
    if not args.dedalus and (channels := [flow.name for flow in flows if flow.is_channel]):
        parser.error(f"{', '.join(channels)} needs --dedalus")

    pythons = ({"Dedalus": args.dedalus} if args.dedalus else {}) | {"exponax": Path(sys.executable)}
    with tempfile.TemporaryDirectory() as scratch:
        referee = Referee(Lorfsc(args.lorfsc, Path(scratch)), args.repeats, args.timeout)
        if flows:
            tabulate_flows(referee, flows, pythons)
        if stiff := [name for name in chosen if name in STIFF]:
            print_races("Radau", (race_radau(referee, name) for name in stiff))


if __name__ == "__main__":
    main()
