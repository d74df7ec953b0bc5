"""Data with a known truth, and figures that compare an answer with it.

Calling the package draws a scenario: `causalrep.simulate("table", seed=1)`.
"""

import sys
from types import ModuleType

from causalrep.simulate.experiments import Experiment, as_counts
from causalrep.simulate.files import simulate
from causalrep.simulate.linear import LinearModel, as_items
from causalrep.simulate.metrics import matched_correlation, skeleton_f1, wrong_pairs
from causalrep.simulate.nonlinear_experiments import NonlinearExperiment
from causalrep.simulate.pairs import PairedSystem, as_pairs, two_views
from causalrep.simulate.pathways import Pathway, untreated_cells
from causalrep.simulate.processes import LatentProcess
from causalrep.simulate.scenes.balls import Balls
from causalrep.simulate.scenes.circuit import Circuit
from causalrep.simulate.scenes.pendulum import Pendulum
from causalrep.simulate.screens import Perturbation, Screen
from causalrep.simulate.shifting import ShiftingSystem
from causalrep.simulate.sources import as_table, changing_sources, random_mixing
from causalrep.simulate.sparse_mixing import SparseMixing
from causalrep.simulate.spurious import SpuriousSystem
from causalrep.simulate.structures import graph_of, measurement_graph, random_dag, random_hierarchy
from causalrep.simulate.unpaired import UnpairedDomains

__all__ = [
    "Balls",
    "Circuit",
    "Experiment",
    "LatentProcess",
    "LinearModel",
    "NonlinearExperiment",
    "PairedSystem",
    "Pathway",
    "Pendulum",
    "Perturbation",
    "Screen",
    "ShiftingSystem",
    "SparseMixing",
    "SpuriousSystem",
    "UnpairedDomains",
    "as_counts",
    "as_items",
    "as_pairs",
    "as_table",
    "changing_sources",
    "graph_of",
    "matched_correlation",
    "measurement_graph",
    "random_dag",
    "random_hierarchy",
    "random_mixing",
    "skeleton_f1",
    "two_views",
    "untreated_cells",
    "wrong_pairs",
]


class _Callable(ModuleType):
    __call__ = staticmethod(simulate)


sys.modules[__name__].__class__ = _Callable
