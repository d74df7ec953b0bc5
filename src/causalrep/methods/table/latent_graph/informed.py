"""From the graph that the data alone give to the best one that obeys the background knowledge."""

from __future__ import annotations

import numpy as np

from causalrep.graph import Graph
from causalrep.graph.matching import match_latents
from causalrep.methods.table.latent_graph.constraints import Constraints
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer, carry_over
from causalrep.methods.table.latent_graph.search import Search, from_clusters
from causalrep.methods.table.latent_graph.simple_structure import core_nodes
from causalrep.relate.knowledge_check import check_knowledge
from causalrep.result import Check
from causalrep.stats.fit_indices import dispersion


def obeying(free: Scored, constraints: Constraints) -> Scored:
    scorer = Scorer(free.fit.data, constraints)
    search = Search(scorer)
    starts = [free, *([] if free.structure.sizes else [from_clusters([], scorer)])]
    improved = (search.improve(imposed(start, constraints, scorer)) for start in starts)
    return min(improved, key=lambda scored: scored.score)


def imposed(scored: Scored, constraints: Constraints, scorer: Scorer, saturate: bool = False) -> Scored:
    old, covariance = scored.structure, scored.fit.completed
    structure, origins = constraints.relabelled(old)
    if saturate:
        structure = constraints.enforce(structure).minimal(kept=constraints.named)
        core = core_nodes(structure, scorer)
        structure = structure.edit(add=[(a, b) for k, a in enumerate(core) for b in core[k + 1 :]])
    structure = constraints.admit(structure) or constraints.enforce(structure)
    seeds = {node: np.eye(len(covariance))[old.slots[origin]] for node, origin in origins.items()}
    # Node numbers have changed, so a latent without a seed must start from its columns, not from its number.
    proposal = Proposal(structure, seeds, renumbered=True)
    return scorer.score(structure, carry_over(proposal, old, covariance))


def check_obeying(
    free: Scored,
    free_graph: Graph,
    found: Scored,
    graph: Graph,
    constraints: Constraints,
    further_deviance: float = 0.0,
) -> Check:
    """Compare the fits without and with the knowledge by BIC, except that an edge which it asks for costs nothing."""
    # The latent that the knowledge names is, in the free graph, the one with most of its columns.
    free_graph = free_graph.renamed(
        {
            latent: name
            for latent, name in match_latents(free_graph, graph).items()
            if name in constraints.named.values()
        }
    )
    asked, added = len(constraints.rules.missing_from(free_graph)), free.fit.df - found.fit.df
    evidence = (found.fit.deviance - free.fit.deviance) / dispersion(free.fit) + further_deviance
    evidence += np.log(free.fit.data.rows) * (max(added - asked, 0) if added > 0 else added)
    return check_knowledge(constraints.rules, free_graph, graph, float(evidence))
