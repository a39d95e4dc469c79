"""Runs the lorfsc binary as a user would, on one thread."""

import json
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protocol import Array, Seconds

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SPECS = HERE / "specs"
GALLERY = ROOT / "pde-specs"
NOT_CONVERGED = 3


@dataclass(frozen=True)
class Spec:
    path: Path
    axes: Sequence[str]
    field: str = "u"
    settings: Sequence[str] = ()
    keeps_reports: bool = False  # if the peer computes them too


@dataclass(frozen=True)
class Run:
    model: Path
    seconds: Seconds
    converged: bool
    residual: float
    evaluations: int
    reports: dict[str, float | None]


def family(name: str, count: int) -> list[str]:
    return [f"{name}[{index + 1}]" for index in range(count)]


def relative_error(found: Array, truth: Array, norm: int = 2) -> float:
    return float(np.linalg.norm(found - truth, norm) / np.linalg.norm(truth, norm))


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Lorfsc:
    binary: Path
    scratch: Path

    def command(self, verb: str, spec: Spec, options: Sequence[str]) -> list[str | Path]:
        """The spec is copied without its own tolerance, and without what the peer does not compute."""
        copy = self.scratch / spec.path.name
        dropped = "exact|tolerance" if spec.keeps_reports else "exact|tolerance|report"
        text = re.sub(rf"(?m)^({dropped}) .*\n", "", spec.path.read_text())
        copy.write_text(text)
        for table in re.findall(r'from "(.+)"', text):
            shutil.copy(spec.path.parent / table, self.scratch)
        return [self.binary, verb, copy, *(f"--set={setting}" for setting in spec.settings), *options]

    def solve(self, spec: Spec, options: Sequence[str], model: str, timeout: float) -> Run:
        path = self.scratch / f"{model}.lorfs"
        command = self.command("solve", spec, [*options, "--threads=1", "--json", f"-o{path}"])
        cpu, wall = children_cpu(), time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
        seconds = Seconds(children_cpu() - cpu, time.perf_counter() - wall)
        if done.returncode != NOT_CONVERGED:
            done.check_returncode()
        summary = json.loads(done.stdout)
        residual = summary["residual"] or np.nan
        return Run(path, seconds, done.returncode == 0, residual, summary["evaluations"], summary["values"])

    def values(self, spec: Spec, run: Run, points: Array) -> Array:
        path = self.scratch / "points.csv"
        np.savetxt(path, points, delimiter=",", header=",".join(spec.axes), comments="")
        command: list[str | Path] = [self.binary, "eval", run.model, "--points", path, "--expr", spec.field]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return np.loadtxt(done.stdout.splitlines(), delimiter=",", skiprows=1, usecols=-1)

    def evaluation_seconds(self, spec: Spec) -> float:
        command = self.command("compile", spec, ["--time", "--threads=1", "--rank=30", "--degree=30"])
        return float(json.loads(subprocess.check_output(command))["evaluation_seconds"])
