"""Methods that are still modules of functions, as `Method` objects. This file goes with the last of them."""

# mypy: ignore-errors
from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

from causalrep.core.method import KNOWLEDGE, LATENTS, NONLINEAR, Method
from causalrep.core.neural import NeuralMethod, Training
from causalrep.settings import setting, settings_of

SETTINGS = {
    "latents": LATENTS,
    "knowledge": KNOWLEDGE,
    "nonlinear": NONLINEAR,
    "max_lag": partial(
        setting, None, "With --time: the longest lag to try. Default: 2.", kind=int, metavar="STEPS", least=1
    ),
    "beta": partial(
        setting,
        None,
        "For vae: the weight of the prior; 0 is a plain autoencoder. Default: 1.",
        kind=float,
        least=0,
        most=1e6,
    ),
    "sparsity": partial(
        setting,
        None,
        "For translate: how much a changing component costs; 0 is nothing.",
        kind=float,
        least=0,
        most=1e6,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Options(Training):
    method: Any = None
    resamples: Any = None
    knowledge: Any = None
    nonlinear: Any = False
    max_lag: Any = None
    beta: Any = None
    sparsity: Any = None
    roles: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "roles":
            raise AttributeError(name)
        return getattr(self.roles, name)


def _options(method, study):
    own = {name: getattr(method, name) for name in settings_of(method)}
    return Options(
        **own, method=method.name, roles=study.roles, restarts=1 + (1 if method.resamples is None else method.resamples)
    )


def _model(module_name, found):
    from causalrep.core.estimate import Estimate
    from causalrep.core.model import Decoding, Model, Predicting, Propagating
    from causalrep.graph import Graph

    module = import_module(module_name)
    needs = {"predict": Predicting, "latents_after": Propagating, "measurements_after": Decoding}
    bases = tuple(base for name, base in needs.items() if hasattr(module, name)) or (Model,)
    found = (
        found if isinstance(found, Estimate) else Estimate(graph=Graph((), (), ()), arrays=found[0], details=found[1])
    )

    class Adapted(*bases):
        def saved(self):
            return {}, {}

        def transform(self, study):
            return module.transform(found, study)

        def predict(self, study, graph):
            return module.predict(replace(found, graph=graph), study)

        def cautions(self, study):
            return module.cautions(found, study) if hasattr(module, "cautions") else []

        def intervene(self, study, change, graph):
            return module.measurements_after(replace(found, graph=graph), study, change)

        def cannot_set(self, latent, findings):
            return module.cannot_set(findings, latent)

        def propagate(self, latents, settings, graph):
            return module.latents_after(replace(found, graph=graph), latents, settings)

    return Adapted()


def Declaration(*, name, module, accepts=frozenset(), resamples=20, is_neural=False, **declared):
    module_name = f"causalrep.methods.{module}"

    def fit(self, study):
        estimate = import_module(module_name).fit(study, _options(self, study), self._like)
        estimate = replace(estimate, **estimate.saved().findings())
        return replace(estimate, model=_model(module_name, estimate))

    def held_out_check(self, estimate, study):
        validate = getattr(import_module(module_name), "validate", None)
        return validate and validate(estimate, study, _options(self, study))

    def check_design(self, study):
        _refuse(study, _options(self, study))

    own = {key: make() for key, make in SETTINGS.items() if key in accepts} | {"_like": field(default=None)}
    members = {
        "__annotations__": dict.fromkeys(own, "Any"),
        "__module__": __name__,
        "name": name,
        "accepts": accepts - {*SETTINGS, "device"},
        "default_resamples": resamples,
        "fit": fit,
        "held_out_check": held_out_check,
        "check_design": check_design,
        "route": lambda self, estimate: replace(self, _like=replace(estimate, model=None, scores=None)),
        "restore": lambda self, arrays, details: _model(module_name, (arrays, details)),
    }
    made = globals()[name] = type(Method)(name, (NeuralMethod if is_neural else Method,), own | members | declared)
    return made


def _refuse(study, options):
    from causalrep.methods.shift.labelled import read_labelled
    from causalrep.study.design.environments import environments

    if options.method == "gscale":
        from causalrep.methods.interventions.gscale.method import refuse_soft

        refuse_soft(options)
    if options.method in ("gscale", "dvae"):
        environments(study)
    elif options.env and options.target:
        read_labelled(study, options)
    elif options.env:
        environments(study, with_control=False)
    if options.labels:
        from causalrep.methods.labels.concepts import read_concepts

        read_concepts(study, options)
