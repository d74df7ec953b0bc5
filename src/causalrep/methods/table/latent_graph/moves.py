"""The local changes that the search tries: to arrows, and to the latents themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import networkx as nx
import numpy as np

from causalrep.methods.table.latent_graph.clusters import LARGEST_COVER
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer, principal_sums
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.relate.order_search import OrderSearch
from causalrep.stats.fit_indices import fits_exactly

# Score statistics are worked out in full for this many absent arrows.
SHORTLIST = 120
# Of the moves that no test ranks, this many of a kind are tried in a round.
MOST_OF_A_KIND = 6
# Shuffled restarts of the order search cost little up to this many variables.
FEW_VARIABLES = 24
# An arrow that promises a smaller fall in deviance is not worth an exchange.
SMALLEST_FALL = 2.0


def removals(current: Scored, scorer: Scorer) -> list[tuple[float, Arrow]]:
    """Each arrow with the gain in score that the Wald test expects from dropping it, best first."""
    structure, start, gains = current.structure, 0, []
    required = set(scorer.constraints.links if scorer.constraints else ())
    for arrow in structure.arrows:
        count = structure.size(arrow[0]) * structure.size(arrow[1])
        if (min(arrow), max(arrow)) not in required:
            gains.append((scorer.arrow_cost(structure, arrow) - current.fit.wald(start, count), arrow))
        start += count
    return sorted(gains, reverse=True)


def additions(current: Scored, scorer: Scorer) -> list[tuple[float, Arrow]]:
    """Absent arrows with the gain in score that the score test expects from each, best first."""
    structure, falls = current.structure, dict[Arrow, float]()
    for source, target, statistic in current.fit.promising_arrows(SHORTLIST):
        arrow = structure.owners[source], structure.owners[target]
        if arrow[0] != arrow[1] and not (scorer.constraints and scorer.constraints.forbids(*arrow)):
            falls[arrow] = falls.get(arrow, 0) + statistic
    return sorted(((fall - scorer.arrow_cost(structure, arrow), arrow) for arrow, fall in falls.items()), reverse=True)


def reorder(
    structure: Structure, covariance: np.ndarray, scorer: Scorer, nodes: Sequence[int], restarts: int = 0
) -> Structure:
    """The structure with the best arrows among `nodes`, as if all its variables were measured with this covariance."""
    slots = structure.slots_of(nodes)
    among = np.ix_(slots, slots)
    search = OrderSearch(covariance[among], scorer.data.rows, scorer.cost_matrix(structure)[among])
    order = search.best_order(range(len(slots)), restarts)
    owners = [structure.owners[slot] for slot in slots]
    place = {owners[slot]: k for k, slot in reversed(list(enumerate(order)))}
    links = [(owners[parent], owners[child]) for child, parents in search.parents(order).items() for parent in parents]
    arrows = [(a, b) if place[a] < place[b] else (b, a) for a, b in links]
    return structure.edit(add=arrows, drop=[(a, b) for a, b in structure.arrows if a in place and b in place])


def reorderings(current: Scored, scorer: Scorer) -> Iterator[Proposal]:
    """Structural EM. The E step pulls towards the present graph, so a second try overshoots it."""
    structure, fit = current.structure, current.fit
    # A column whose only neighbour is its latent takes no part; additions would give it another.
    core = [
        node
        for node in structure.order
        if node in structure.sizes
        or structure.children[node]
        or len(structure.parents[node]) != 1
        or min(structure.parents[node]) < structure.columns
    ]
    among = np.ix_(*[structure.slots_of(core)] * 2)
    for overshoot in (0.0, 0.6) if structure.sizes else (0.0,):
        covariance = fit.completed + overshoot * (fit.completed - fit.joint) + 1e-7 * np.eye(len(fit.joint))
        if core and np.linalg.eigvalsh(covariance[among])[0] > 0:
            yield Proposal(scorer.upright(reorder(structure, covariance, scorer, core)))


def contractions(current: Scored, scorer: Scorer) -> Iterator[Proposal]:
    """Where a node has next to no noise of its own, it and its parent may be one."""
    structure, fit = current.structure, current.fit
    noise = {
        node: min(fit.wald(len(fit.weights) + slot) for slot in structure.slots[node])
        for node in structure.nodes
        if any(other in structure.sizes for other in (node, *structure.parents[node]))
    }
    saving = 2 * (scorer.parameter_cost + scorer.picking_cost)
    for node in sorted((node for node in noise if noise[node] < saving), key=noise.__getitem__)[:MOST_OF_A_KIND]:
        size = structure.sizes.get(node)
        for parent in sorted(structure.parents[node]):
            if size and size <= structure.size(parent):
                yield Proposal(structure.fuse(parent, node, structure.size(parent)))
            elif parent in structure.sizes:
                yield Proposal(_promoted(structure, node, parent))
        if size:
            yield Proposal(structure.edit(sizes={node: size - 1}) if size > 1 else _bypassed(structure, node))


def _bypassed(structure: Structure, latent: int) -> Structure:
    through = [(parent, child) for parent in structure.parents[latent] for child in structure.children[latent]]
    return structure.edit(add=through, sizes={latent: 0})


def _promoted(structure: Structure, child: int, latent: int) -> Structure:
    """The child takes the place of as much of its parent block as it is large."""
    inherited = [(child, other) for other in structure.children[latent]]
    inherited += [(parent, child) for parent in structure.parents[latent]]
    left = max(structure.size(latent) - structure.size(child), 0)
    return structure.edit(add=inherited, drop=[(latent, child)], sizes={latent: left})


def dissolutions(current: Scored) -> Iterator[Proposal]:
    """Latents with few neighbours, or blocks, may be doing what arrows or fewer latents could."""
    structure = current.structure
    for latent, size in structure.sizes.items():
        around = structure.neighbours(latent)
        if structure.size(*around) <= 2 * size + 2:
            yield Proposal(structure.marginalise(latent))
        if size > 1:
            yield Proposal(structure.edit(sizes={latent: size - 1}))
            for child in sorted(structure.children[latent]):
                if len(structure.neighbours(child)) > 1 and structure.size(child) <= size:
                    yield Proposal(_promoted(structure, child, latent))


def cover_completions(current: Scored) -> Iterator[Proposal]:
    """The skeleton operator: a node that shares children with a latent joins its cover, or its block."""
    structure = current.structure
    for latent in structure.sizes:
        children = structure.children[latent]
        for other in sorted({parent for child in children for parent in structure.parents[child]} - {latent}):
            shared, theirs = children & structure.children[other], structure.children[other]
            if other in structure.sizes and other < latent and 3 * len(shared) >= min(len(children), len(theirs)):
                yield Proposal(structure.fuse(other, latent))
            if 2 * len(shared) >= len(children - {other}) - 1 and len(children - {other}) > 1:
                yield from _covers(structure, current.fit.completed, latent, other)


def _covers(structure: Structure, covariance: np.ndarray, latent: int, member: int) -> Iterator[Proposal]:
    """Members of a cover need no arrow between them: the latent can always be defined so that there is none."""
    children = structure.children[latent] - {member}
    between = [(latent, member), (member, latent)]
    joined = [(member, child) for child in children]
    causes = sorted((structure.parents[latent] | structure.parents[member]) - {latent, member})
    # Start the latent at that definition: less its regression on the member, given their causes.
    given, own = structure.slots_of([member, *causes]), structure.slots[latent]
    regression = np.linalg.lstsq(covariance[np.ix_(given, given)], covariance[np.ix_(given, own)])[0]
    seed = np.eye(len(covariance))[own]
    seed[:, structure.slots[member]] -= regression[: structure.size(member)].T
    yield Proposal(structure.edit(add=joined, drop=between), {latent: seed})
    if member in structure.neighbours(latent):
        both = [(cause, node) for cause in causes for node in (latent, member)]
        yield Proposal(structure.edit(add=[*joined, *both], drop=between), {latent: seed})


def adoptions(current: Scored) -> Iterator[Proposal]:
    """A column that is tied to several children of one cover may be just another of them."""
    structure = current.structure
    for column in range(structure.columns):
        ties = structure.neighbours(column)
        covers = Counter(frozenset(structure.parents[node] - {column}) for node in ties if node < structure.columns)
        for cover, count in covers.items():
            if count > 1 and not cover.isdisjoint(structure.sizes):
                old = [arrow for arrow in structure.arrows if column in arrow]
                yield Proposal(structure.edit(add=[(parent, column) for parent in cover], drop=old))


def insertions(current: Scored) -> Iterator[Proposal]:
    """A new latent in place of the arrows within a clique, the largest cliques first."""
    structure, new = current.structure, current.structure.unused_node
    cliques = [sorted(clique) for clique in nx.find_cliques(nx.Graph(structure.arrows)) if len(clique) > 2]
    for clique in sorted(cliques, key=lambda clique: (-len(clique), clique))[:MOST_OF_A_KIND]:
        members = [node for node in structure.order if node in clique]
        outside = {node for member in members for node in structure.neighbours(member)} - set(members)
        joining = [node for node in sorted(outside) if len(structure.neighbours(node) & set(members)) > 1]
        for group in [members, *([[n for n in structure.order if n in members + joining]] if joining else [])]:
            if structure.size(*group) == 3 and fits_exactly(current.fit):
                continue  # a latent with three neighbours would only fit as well as their triangle
            arrows = [(group[0], new), *((new, member) for member in group[1:])]
            for size in range(1, max(min(len(group) // 2, LARGEST_COVER), 1) + 1):
                yield Proposal(structure.edit(add=arrows, drop=combinations(group, 2), sizes={new: size}))


def splits(current: Scored, scorer: Scorer) -> Iterator[Proposal]:
    """Where a node leaves its children dependent, a further latent: below it for some of them, or beside it for all."""
    structure, covariance, new = current.structure, current.fit.completed, current.structure.unused_node
    leftovers = [
        (*_leftover(current, node, scorer.data.rows), node)
        for node in structure.nodes
        if len(structure.children[node]) > 2
    ]
    for excess, direction, node in sorted(leftovers, key=lambda entry: -entry[0])[:MOST_OF_A_KIND]:
        if excess < scorer.parameter_cost + scorer.picking_cost / 2:
            break
        children = [child for child in structure.order if child in structure.children[node]]
        slots, among = structure.slots_of(children), list(combinations(children, 2))
        keyed = direction * np.sign(covariance[slots, structure.slots[node][0]])
        side = dict(zip((structure.owners[slot] for slot in slots), keyed > 0))
        for group in ([child for child in children if side[child] == upper] for upper in (True, False)):
            if len(group) > 1:
                moved = [(node, child) for child in group]
                arrows = [(node, new), *((new, child) for child in group)]
                yield Proposal(structure.edit(add=arrows, drop=[*moved, *among], sizes={new: 1}))
        seed = np.zeros((1, len(covariance)))
        seed[0, slots] = direction
        if node in structure.sizes:
            grown = structure.edit(drop=among, sizes={node: structure.size(node) + 1})
            yield Proposal(grown, {node: principal_sums(covariance, slots, grown.size(node))})
        else:
            arrows = [*((new, child) for child in children), *((parent, new) for parent in structure.parents[node])]
            yield Proposal(structure.edit(add=arrows, drop=among, sizes={new: 1}), {new: seed})


def _leftover(current: Scored, node: int, rows: float) -> tuple[float, np.ndarray]:
    """How far the children's dependence given this node exceeds chance, in deviance, and its leading direction."""
    structure, covariance = current.structure, current.fit.completed
    slots = structure.slots_of(child for child in structure.order if child in structure.children[node])
    given = structure.slots[node]
    cross = covariance[np.ix_(slots, given)]
    partial = covariance[np.ix_(slots, slots)] - cross @ np.linalg.pinv(covariance[np.ix_(given, given)]) @ cross.T
    std = np.sqrt(np.maximum(partial.diagonal(), 1e-9))
    off_diagonal = partial / np.outer(std, std) - np.eye(len(slots))
    excess = rows * (off_diagonal**2).sum() / 2 - len(slots) * (len(slots) - 3) / 2
    return excess, np.linalg.eigh(off_diagonal)[1][:, -1] / std


def exchanges(current: Scored, scorer: Scorer, gains: Sequence[tuple[float, Arrow]]) -> Iterator[Proposal]:
    """An arrow that does not pay alone may do the work of a neighbouring one better: re-parenting, for one."""
    structure, fit = current.structure, current.fit
    for gain, (a, b) in gains[: 4 * MOST_OF_A_KIND] if structure.arrows else []:
        if gain + scorer.arrow_cost(structure, (a, b)) < SMALLEST_FALL:
            continue
        freed = fit.freed_by(structure.slots[a][0], structure.slots[b][0])
        edge = int(freed.argmin())
        old = structure.owners[fit.model.sources[edge]], structure.owners[fit.model.targets[edge]]
        if freed[edge] < scorer.arrow_cost(structure, old) + gain + SMALLEST_FALL:
            yield Proposal(structure.edit(add=[(a, b)], drop=[old]))
