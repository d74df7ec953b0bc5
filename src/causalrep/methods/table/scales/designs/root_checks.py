"""What can be tested of a trial, and of the arrows that arms and causes orient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causalrep.errors import listing
from causalrep.graph import Edge
from causalrep.methods.table.scales.designs.regressions import Regressions
from causalrep.methods.table.scales.designs.related import Measured
from causalrep.methods.table.scales.designs.roots import roots_of
from causalrep.result import Check

# Of each of the three checks, over all its tests, so that with `item_bias` they alarm in under one study in ten.
LEVEL = 0.02
# A smaller difference in the share of missing answers cannot move an effect by more than a few hundredths.
SMALLEST_DROPOUT = 0.02
MEDIATION = Check(
    "mediation",
    "untestable",
    None,
    "Randomisation secures each arm's total effect, and not the mediator's. A hidden cause of a mediator and its "
    "outcome can pass for an arrow between them, or for a direct effect of the arm.",
)


def check_roots(regressions: Regressions, edges: Sequence[Edge], measured: Measured) -> Iterator[Check]:
    """Yield the checks that apply. `edges` are the graph among the scores, with the arrows from arms and causes."""
    yield from check_arrows(regressions, edges) if regressions.roots else ()
    if regressions.arms:
        yield from _balance(regressions)
        yield from _dropout(measured)
        yield from [MEDIATION] * (len(regressions.outcomes) > 1)


def _z(figures: np.ndarray) -> np.ndarray:
    return np.abs(figures[0]) / np.maximum(figures[1:].std(0, ddof=1), 1e-12)


class _Instrumented(NamedTuple):
    """What an instrument of a does to b: in all, and apart from the path through a. Each is (1 + draws,)."""

    arrow: tuple[str, str]
    total: np.ndarray
    direct: np.ndarray
    is_drawn: bool  # an arrow from the instrument to b


def _instrumented(regressions: Regressions, edges: Sequence[Edge]) -> Iterator[_Instrumented]:
    """For each arrow and both directions of each link, by each instrument that clearly moves the tail."""
    names, roots, terms = regressions.scores.names, regressions.roots, regressions.terms
    among, drawn = regressions.covariances[0][np.ix_(terms, terms)], {(edge.source, edge.target) for edge in edges}
    for name, b in regressions.outcomes.items():
        parents, linked = regressions.neighbours(name, edges)
        # The roots without an arrow to b make one instrument, and each of the others one of its own.
        sets = np.array([f"+{root.name}" if (root.name, name) in drawn else "" for root in roots])
        for a in (*parents, *linked):
            others = [parent for parent in parents if parent != a]
            moved, total, direct = (regressions.of_roots(*own) for own in ((a, others), (b, others), (b, [a, *others])))
            for key in np.unique(sets):
                step = among @ (moved[0] * (sets == key)) * (sets == key)
                if _z(moved @ step) > regressions.quantile(LEVEL / len(roots)):
                    yield _Instrumented((names[a], name), total @ step, direct @ step, bool(key))


def check_arrows(regressions: Regressions, edges: Sequence[Edge]) -> Iterator[Check]:
    """If a causes b, what moves a moves b in proportion (Hausman 1978). If they share a hidden cause, it does not.

    The search may have made up for that with an arrow from the root to b, which then just cancels the path through a.
    """
    found = list(_instrumented(regressions, edges))
    refuted = {
        arrow
        for arrow, total, direct, is_drawn in found
        # Less than half of what the path predicts arrives, and beside a drawn arrow nothing that is clear.
        if _z(direct) > regressions.quantile(LEVEL / len(found))
        and total[0] / (total[0] - direct[0]) < 0.5
        and not (is_drawn and _z(total) > regressions.quantile(LEVEL))
    }
    pairs = {(e.source, e.target): e for e in edges if {e.source, e.target} <= regressions.outcomes.keys()}
    if doubted := [
        pair for pair, edge in pairs.items() if pair in refuted and (edge.directed or pair[::-1] in refuted)
    ]:
        message = (
            f"What moves one end of {listing(f'{a} -- {b}' for a, b in doubted)} does not move the other in "
            "proportion, so the two may share a hidden cause. Doubt the direct and mediated effects on them."
        )
        yield Check("hidden_common_cause", "warn", float(len(doubted)), message, latents=(), arrows=tuple(doubted))
    elif arrows := [pair for pair, edge in pairs.items() if edge.directed]:
        untested = [pairs[pair] for pair in arrows if pair not in {own.arrow for own in found}]
        is_tested = len(untested) < len(arrows)
        parts = ["What moves the tail of an arrow moves its head too."] * is_tested
        parts += [
            f"No arm or cause moves the tail of {listing(untested)}, so a hidden common cause would look the same."
        ] * bool(untested)
        named = tuple((edge.source, edge.target) for edge in untested)
        yield Check("hidden_common_cause", "pass" if is_tested else "untestable", None, " ".join(parts), arrows=named)


def _balance(regressions: Regressions) -> Iterator[Check]:
    names, arms = regressions.scores.names, regressions.arms
    if not (before := [k for k in regressions.fixed if k not in arms]):
        return
    z = np.array([_z(regressions.slopes(k, arms)).max() for k in before])
    critical = regressions.quantile(LEVEL / len(before) / len(arms))
    if uneven := dict.fromkeys(names[k] for k, own in zip(before, z) if own > critical):
        message = (
            f"The arms differ in {listing(uneven)} by more than randomisation would leave. The effects are adjusted "
            "for that, but not for what else may differ: check how the arms were assigned, and who was left out."
        )
        yield Check("balance", "warn", float(z.max()), message, latents=())
    else:
        alike = listing(dict.fromkeys(names[k] for k in before))
        yield Check("balance", "pass", float(z.max()), f"The arms differ in {alike} no more than by chance.")


def _dropout(measured: Measured) -> Iterator[Check]:
    missing = np.concatenate([np.isnan(chunk.values).mean(1) for chunk in measured.study.chunks()])
    if not np.ptp(missing):
        return
    arms = [root for root in roots_of(measured) if root.reason == "randomisation"]
    names, values = [arm.name for arm in arms], np.column_stack([arm.values for arm in arms])
    shares = replace(measured.scores, names=("",), values=missing[:, None] / missing.std(), error=np.zeros((1, 1)))
    of_gaps = Regressions(shares.beside(names, values).take(np.flatnonzero(~np.isnan(values[:, 0]))), arms)
    gaps = of_gaps.of_roots(0) * missing.std()
    differs = (_z(gaps) > of_gaps.quantile(LEVEL / len(arms))) & (np.abs(gaps[0]) > SMALLEST_DROPOUT)
    largest = float(np.abs(gaps[0]).max())
    if not differs.any():
        yield Check("dropout", "pass", largest, "About as many answers are missing in each arm as in the control.")
        return
    uneven = listing(f"{name} ({100 * gap:+.0f} points)" for name, gap, own in zip(names, gaps[0], differs) if own)
    message = (
        f"The percentage of missing answers differs from the control's in {uneven}. If who answers depends on the "
        "outcome, even the total effects are biased."
    )
    yield Check("dropout", "warn", largest, message, latents=())
