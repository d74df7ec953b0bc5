"""Hidden variables and their causal graph from measurements, with an account of what the data identify."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causalrep.combination import combine as combine
    from causalrep.core.estimate import Estimate as Estimate
    from causalrep.core.method import Method as Method
    from causalrep.core.model import Model as Model
    from causalrep.counterfactual import whatif as whatif
    from causalrep.discovery import discover as discover
    from causalrep.errors import InputError as InputError
    from causalrep.examples import example as example
    from causalrep.fitted import Result as Result
    from causalrep.fitted import load as load
    from causalrep.graph import Edge as Edge
    from causalrep.graph import Graph as Graph
    from causalrep.graph.knowledge import Knowledge as Knowledge
    from causalrep.methods import METHODS as METHODS
    from causalrep.methods.prior_method import PriorMethod as PriorMethod
    from causalrep.nn import Prior as Prior
    from causalrep.options import Options as Options
    from causalrep.pictures.png import save_sheet as save_sheet
    from causalrep.planning import plan as plan
    from causalrep.result import Check as Check
    from causalrep.result import Identifiability as Identifiability
    from causalrep.reuse import apply as apply
    from causalrep.settings import setting as setting
    from causalrep.study import Study as Study
    from causalrep.translation import translate as translate

# Loaded on first use, so that `import causalrep` and `--help` do not wait for pandas and scipy.
_HOMES = {
    "discover": "discovery",
    "InputError": "errors",
    "example": "examples",
    "Edge": "graph",
    "Graph": "graph",
    "METHODS": "methods",
    "Options": "options",
    "Result": "fitted",
    "Method": "core.method",
    "PriorMethod": "methods.prior_method",
    "Model": "core.model",
    "Estimate": "core.estimate",
    "setting": "settings",
    "Check": "result",
    "Identifiability": "result",
    "Knowledge": "graph.knowledge",
    "load": "fitted",
    "apply": "reuse",
    "whatif": "counterfactual",
    "translate": "translation",
    "combine": "combination",
    "plan": "planning",
    "save_sheet": "pictures.png",
    "Study": "study",
}
# These are packages that can be called, so the name means the same before and after an import of their parts.
_PACKAGES = ("benchmark", "simulate")
__all__ = sorted([*_HOMES, *_PACKAGES])


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"causalrep.{name}")
    if name == "Prior":  # it needs torch, so `import *` leaves it out
        import_module("causalrep.errors").import_extra("torch", "neural")
        return import_module("causalrep.nn").Prior
    if name not in _HOMES:
        raise AttributeError(f"module 'causalrep' has no attribute {name!r}")
    return getattr(import_module(f"causalrep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
