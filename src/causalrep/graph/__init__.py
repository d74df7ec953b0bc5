"""Named graphs and their equivalence classes."""

from causalrep.graph.graph import Edge, Graph, latent_names

__all__ = ["Edge", "Graph", "latent_names"]
