"""Each benchmark's spec and its right answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import references
import truths
from driver import GALLERY, SPECS, Spec, family
from protocol import Array

X_T = ["x", "t"]
X9_T = [*family("x", 9), "t"]


@dataclass(frozen=True)
class Case:
    spec: Spec
    truth: Callable[[Array], Array]


CASES = {
    "convection": Case(Spec(GALLERY / "convection.pde", X_T), truths.convection),
    "reaction": Case(Spec(GALLERY / "reaction.pde", X_T), truths.reaction),
    "wave": Case(Spec(GALLERY / "wave.pde", X_T), truths.wave),
    "convection9": Case(Spec(GALLERY / "convection9.pde", X9_T), partial(truths.convection, beta=15)),
    "reaction9": Case(Spec(GALLERY / "reaction9.pde", X9_T), partial(truths.reaction, rho=1)),
    "wave9": Case(Spec(GALLERY / "wave9.pde", X9_T), partial(truths.wave, beta=1)),
    "biharmonic10": Case(Spec(GALLERY / "biharmonic10.pde", family("x", 10)), truths.biharmonic),
    "heat": Case(Spec(SPECS / "heat.pde", X_T), truths.heat),
    "poisson2d": Case(Spec(SPECS / "poisson2d.pde", ["x", "y"]), truths.poisson2d),
    "burgers": Case(Spec(GALLERY / "burgers.pde", X_T), truths.burgers),
    "kdv": Case(Spec(GALLERY / "kdv.pde", X_T), references.kdv),
    "kuramoto": Case(Spec(SPECS / "kuramoto.pde", X_T), references.kuramoto),
    "allen-cahn": Case(Spec(SPECS / "allen-cahn.pde", X_T), references.allen_cahn),
    "navier-stokes": Case(Spec(SPECS / "navier-stokes.pde", ["x", "y", "t"], field="w"), references.navier_stokes),
    **{
        f"poisson{d}": Case(Spec(SPECS / "poisson.pde", family("x", d), settings=[f"d={d}"]), truths.poisson)
        for d in (10, 20, 50)
    },
    "screened8": Case(Spec(SPECS / "screened8.pde", family("x", 8)), truths.screened),
    "random-diffusion": Case(Spec(SPECS / "random-diffusion.pde", ["x", *family("y", 8)]), truths.random_diffusion),
}
