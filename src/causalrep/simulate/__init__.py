"""Data with a known truth, and figures that compare an answer with it."""

from causalrep.simulate.linear import LinearModel, as_items
from causalrep.simulate.metrics import skeleton_f1
from causalrep.simulate.structures import graph_of, measurement_graph, random_dag, random_hierarchy

__all__ = ["LinearModel", "as_items", "graph_of", "measurement_graph", "random_dag", "random_hierarchy", "skeleton_f1"]
