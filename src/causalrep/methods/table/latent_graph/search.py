"""The penalised-likelihood search: several starts, each improved by local moves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice, takewhile

from causalrep.methods.table.latent_graph import moves
from causalrep.methods.table.latent_graph.clusters import Cluster, find_causal_clusters, refine_clusters
from causalrep.methods.table.latent_graph.scoring import Proposal, Scored, Scorer, carry_over
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.progress import report
from causalrep.stats.fit_indices import fits_exactly

# A proposal this many edges' cost short of the present score is still pruned before it is judged.
LOOK_AHEAD = 2.5
# A start is improved only if its score is within this factor of a best one that fits, and within so many edges' cost.
PROMISING, MOST_REPAIRS = 1.5, 15
MOST_REFINEMENTS = 4

Criterion = Callable[[Scored], float]


def search_graph(scorer: Scorer, further_starts: Iterable[Scored] = (), length: Criterion | None = None) -> Scored:
    """The best structure found. A path is abandoned when a fit for each parameter has not shortened its `length`."""
    report("Testing ranks")
    clusters = find_causal_clusters(scorer.data)
    # Tests among latents have less power than those among columns, so the lowest level also starts alone.
    p = len(scorer.data.names)
    lowest = [cluster for cluster in clusters if all(unit.node < p for unit in (*cluster.children, *cluster.known))]
    forests = [clusters, lowest] if len(clusters) > len(lowest) + 1 else [clusters]
    starts = [*(from_clusters(forest, scorer) for forest in forests), *further_starts]
    starts.sort(key=lambda start: start.score)
    search = Search(scorer, length)

    def challenge(best: Scored, start: Scored) -> Scored:
        if not _is_promising(start, best, scorer) and fits_exactly(best.fit):
            return best
        return min(best, search.improve(start), key=lambda found: round(found.score, 1))

    best = reduce(challenge, starts[1:], search.improve(starts[0]))
    if length and length(best) > min(map(length, starts)) and not fits_exactly(best.fit):
        return best
    if _is_tangled(best.structure) or not fits_exactly(best.fit):
        best = reduce(challenge, (from_clusters(other, scorer) for other in _other_clusterings(scorer, clusters)), best)
    if best.structure.sizes and could_do_without_latents(best):
        best = challenge(best, from_clusters([], scorer))
    return best


def _other_clusterings(scorer: Scorer, clusters: list[Cluster]) -> Iterator[list[Cluster]]:
    def partition(clustering: list[Cluster]) -> frozenset:
        return frozenset(frozenset(unit.node for unit in cluster.children) for cluster in clustering)

    others = [
        *islice(refine_clusters(scorer.data, clusters), MOST_REFINEMENTS),
        find_causal_clusters(scorer.data, cautious=True),
        find_causal_clusters(scorer.data, largest=1),
    ]
    distinct = {partition(other): other for other in others}
    return (other for key, other in distinct.items() if key != partition(clusters) and not scorer.is_spent)


def _is_tangled(structure: Structure) -> bool:
    """Whether some column has several parents, which is how a cover that was taken too small gets patched."""
    return any(len(structure.parents[column]) > 1 for column in range(structure.columns))


def _is_promising(start: Scored, best: Scored, scorer: Scorer) -> bool:
    chance = min(best.fit.df, best.fit.deviance)  # the deviance that no structure removes
    reach = min((PROMISING - 1) * (best.score - chance), MOST_REPAIRS * (scorer.parameter_cost + scorer.picking_cost))
    return start.score < best.score + reach


def could_do_without_latents(best: Scored) -> bool:
    """Where the latents have many columns each, arrows among the columns cannot be cheaper."""
    structure = best.structure
    columns = [sum(child < structure.columns for child in structure.children[latent]) for latent in structure.sizes]
    return sum(count * (count - 1) / 2 for count in columns) < 2 * len(structure.arrows)


def from_clusters(clusters: Sequence[Cluster], scorer: Scorer) -> Scored:
    """The clusters' graph, with the units that have no cover joined by an order search."""
    p = len(scorer.data.names)
    new = {cluster.new.node: cluster.new for cluster in clusters if cluster.new}
    arrows = [
        (parent.node, child.node) for cluster in clusters for parent in cluster.cover for child in cluster.children
    ]
    forest = Structure(p, arrows, {node: unit.size for node, unit in new.items()})
    seeds = {node: unit.surrogate.T for node, unit in new.items()}
    joint = carry_over(Proposal(forest, seeds), Structure(p, [], {}), scorer.data.covariance)
    top = [node for node in reversed(forest.nodes) if not forest.parents[node]]
    return scorer.score(
        moves.reorder(forest, joint, scorer, top, restarts=3 * (len(top) <= moves.FEW_VARIABLES)), joint
    )


class Search:
    def __init__(self, scorer: Scorer, length: Criterion | None = None) -> None:
        self.scorer, self.length = scorer, length
        self.margin = LOOK_AHEAD * (scorer.parameter_cost + scorer.picking_cost)
        self.failed: set[tuple] = set()
        self.visited: set[float] = set()
        self.shortest, self.shortened_at = float("inf"), 0

    def improve(self, current: Scored) -> Scored:
        """Take the first move that lowers the score, until none does."""
        self.shortest = float("inf")
        current = self.prune(current)
        # Paths from two starts that meet have the same score there, whatever their latents are called.
        while self._goes_on(current) and round(current.score, 1) not in self.visited:
            self.visited.add(round(current.score, 1))
            report(f"Searching: {current.structure.latents} latents, {len(current.structure.arrows)} edges")
            current = self._upright(current)
            if (better := self._first_improvement(current)) is None:
                break
            current = better
        return self._upright(current)

    def _upright(self, current: Scored) -> Scored:
        upright = self.scorer.upright(current.structure)
        return current if upright.key == current.structure.key else self.scorer.attempt(Proposal(upright), current)

    def _goes_on(self, current: Scored) -> bool:
        if self.scorer.is_spent:
            return False
        if self.length and (length := self.length(current)) < self.shortest:
            self.shortest, self.shortened_at = length, self.scorer.fits
        return not self.length or self.scorer.fits < self.shortened_at + len(current.fit.parameters)

    def _first_improvement(self, current: Scored) -> Scored | None:
        for proposal in takewhile(lambda _: self._goes_on(current), self._proposals(current)):
            if better := self._judge(proposal, current):
                return better
        return None

    def _proposals(self, current: Scored) -> Iterator[Proposal]:
        structure, scorer = current.structure, self.scorer
        yield from moves.contractions(current, scorer)
        yield from moves.reorderings(current, scorer)
        yield from moves.splits(current, scorer)
        gains = moves.additions(current, scorer)
        for added in _batches([arrow for gain, arrow in gains if gain > 0], 4):
            yield Proposal(structure.edit(add=added))
        yield from moves.adoptions(current)
        yield from moves.insertions(current)
        yield from moves.cover_completions(current)
        yield from moves.dissolutions(current)
        yield from moves.exchanges(current, scorer, gains)

    def _judge(self, proposal: Proposal, current: Scored) -> Scored | None:
        structure = self.scorer.admit(proposal.structure)
        if structure is None or structure.key == current.structure.key:
            return None
        if (change := _change(current.structure, structure)) in self.failed:
            return None
        new_arrows = set(structure.arrows) - set(current.structure.arrows)
        margin = self.margin * max(1, len(new_arrows) / 3)
        trial = self.scorer.attempt(Proposal(structure, proposal.seeds), current, current.score + margin)
        if trial.score < current.score + margin:
            trial = self.prune(trial, new_arrows if len(new_arrows) == 1 else (), current.score)
        if trial.score < current.score - 0.1:
            return trial
        if fits_exactly(current.fit):  # else misfit elsewhere may be why it failed
            self.failed.add(change)
        return None

    def prune(
        self, current: Scored, keep: Iterable[Arrow] = (), to_beat: float = float("inf"), as_is: bool = False
    ) -> Scored:
        """Drop the arrows that do not pay for themselves: many at once where they lie apart, else one by one.

        `as_is` leaves the latents and the other arrows' directions alone.
        """
        kept = set(keep)
        while self._goes_on(current):
            weak = {
                arrow: gain for gain, arrow in moves.removals(current, self.scorer) if gain > 0 and arrow not in kept
            }
            if current.score - sum(weak.values()) > to_beat + self.scorer.parameter_cost:
                break
            edited = (current.structure.edit(drop=dropped) for dropped in _batches(list(weak), 3))
            smaller = edited if as_is else map(self.scorer.admit, edited)
            trials = (self.scorer.attempt(Proposal(s), current, current.score) for s in smaller if s)
            better = next((trial for trial in trials if trial.score < current.score - 0.1), None)
            if better is None:
                break
            current = better
        return current


def _change(old: Structure, new: Structure) -> tuple:
    """A move and its surroundings. While these stay the same, a move that failed would fail again."""
    arrows = set(old.arrows) ^ set(new.arrows)
    resized = set(old.sizes.items()) ^ set(new.sizes.items())
    touched = {node for arrow in arrows for node in arrow} | {node for node, _ in resized}
    around = frozenset(arrow for arrow in old.arrows if not touched.isdisjoint(arrow))
    return frozenset(arrows), frozenset(resized), around


def _batches(arrows: Sequence[Arrow], singles: int) -> Iterator[list[Arrow]]:
    """First all the arrows that share no end with a better one, then the best few alone."""
    apart, used = [], set[int]()
    for arrow in arrows:
        if used.isdisjoint(arrow):
            apart.append(arrow)
            used.update(arrow)
    if len(apart) > 2:
        yield apart
    yield from ([arrow] for arrow in arrows[:singles])
