"""The check for hidden common causes that the search has patched with edges."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from causalrep.errors import listing
from causalrep.graph.equivalence import Pattern
from causalrep.methods.table.latent_graph.naming import Named
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer
from causalrep.methods.table.latent_graph.search import Search
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.relate.knowledge_check import DECISIVE, POSITIVE
from causalrep.result import Check

# Each trial is a fit, so only this many edges are tried.
MOST_TRIALS = 12

UNSEEN_CAUSES = Check(
    "unmeasured_causes",
    "untestable",
    None,
    "A hidden cause of just two variables can leave the same correlations as an edge between them, and so can noise "
    "in a column that lies between them. Such an edge is taken as real.",
)


def check_hidden_causes(scored: Scored, named: Named) -> Iterator[Check]:
    """Put a common cause in place of each edge where that could show, and compare the two graphs."""
    structure, scorer = scored.structure, Scorer(scored.fit.data)
    among_indicators = [arrow for arrow in structure.arrows if all(_is_indicator(structure, end) for end in arrow)]
    # To imitate a common cause, an arrow needs a second one that cancels what it passes on from its own parent.
    shielded = [
        (a, b)
        for a, b in structure.arrows
        if structure.neighbours(a) & structure.parents[b]
        and structure.size(a, b) == 2
        and (a in structure.sizes) == (b in structure.sizes)
    ]
    doubtful = []
    for arrow in list(dict.fromkeys([*among_indicators, *shielded]))[:MOST_TRIALS]:
        # Errors of indicators often have a common cause, so there the edge bears the burden of proof.
        if _loss_with_common_cause(scored, arrow, scorer) < (DECISIVE if arrow in among_indicators else -POSITIVE):
            doubtful.append(" – ".join(sorted(named.names[end][0] for end in arrow)))
    if (causes := _measured_causes(structure)) and _loss_as_indicators(scored, causes, scorer) < DECISIVE:
        doubtful.append(f"the edges of {listing(sorted(named.names[cause][0] for cause in causes))}")
    if doubtful:
        message = (
            f"A hidden common cause would explain {listing(sorted(doubtful), 4)} as well, or better. "
            "Do not read these as effects: measure more of what their ends share, or --exclude one end."
        )
        yield Check("hidden_causes", "warn", float(len(doubtful)), message)
    elif among_indicators or shielded or causes:
        yield Check("hidden_causes", "pass", 0.0, "Where a hidden common cause could show, an edge fits better.")


def _is_indicator(structure: Structure, node: int) -> bool:
    return node < structure.columns and not structure.parents[node].isdisjoint(structure.sizes)


def _loss_with_common_cause(scored: Scored, arrow: Arrow, scorer: Scorer) -> float:
    """In score, after dropping the arrows that are then idle. The common cause costs what the arrow did."""
    structure, new = scored.structure, scored.structure.unused_node
    # Of the equivalent graphs, take the one in which the two ends have all the parents that they may.
    arrows = Pattern.of_dag(structure.arrows).extension(lambda node: (node in arrow, *structure.seniority(node)))
    structure = Structure(structure.columns, arrows, structure.sizes)
    added = [(new, end) for end in arrow]
    confounded = structure.edit(add=added, drop=[arrow, arrow[::-1]], sizes={new: 1})
    start = scorer.attempt(Proposal(confounded), scored)
    kept = [other for other in confounded.arrows if other in added or other[1] not in arrow]
    pruned = Search(scorer).prune(start, kept, as_is=True)
    return pruned.score - scorer.penalty(confounded) - scored.fit.deviance


def _measured_causes(structure: Structure) -> list[int]:
    """The columns that point to latents, if several do. Indicators with a common cause can end up there."""
    causes = [node for node in range(structure.columns) if not structure.children[node].isdisjoint(structure.sizes)]
    return causes if len(causes) > 1 else []


def _loss_as_indicators(scored: Scored, causes: list[int], scorer: Scorer) -> float:
    """In score, if each is a child of the latent that it follows most, and all of a further one."""
    structure, joint, new = scored.structure, scored.fit.joint, scored.structure.unused_node
    closeness = np.abs(joint[np.ix_(causes, range(structure.columns, len(joint)))])
    closeness /= np.sqrt(joint.diagonal()[structure.columns :])
    slots, eye = structure.columns + closeness.argmax(1), np.eye(len(joint))
    homes = [structure.owners[slot] for slot in slots]
    # The common cause starts as what the columns share beyond their latents.
    residuals = eye[causes] - (joint[causes, slots] / joint[slots, slots])[:, None] * eye[slots]
    seed = np.linalg.eigh(residuals @ joint @ residuals.T)[1][:, -1:].T @ residuals
    added = [*zip(homes, causes), *((new, cause) for cause in causes)]
    dropped = [arrow for arrow in structure.arrows if not set(arrow).isdisjoint(causes)]
    start = scorer.attempt(Proposal(structure.edit(add=added, drop=dropped, sizes={new: 1}), {new: seed}), scored)
    pruned = Search(scorer).prune(start, added, as_is=True)
    # The two arrows of a common cause of two columns are one parameter.
    refund = scorer.arrow_cost(pruned.structure, added[-1]) * (len(causes) == 2)
    return pruned.score - refund - scorer.penalty(structure) - scored.fit.deviance
