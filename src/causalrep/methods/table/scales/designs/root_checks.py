"""What can be tested of a trial, and of the arrows that arms and causes orient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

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
    yield from _instruments(regressions, edges) if regressions.roots else ()
    if regressions.arms:
        yield from _balance(regressions)
        yield from _dropout(measured)
        yield from [MEDIATION] * (len(regressions.outcomes) > 1)


def _z(figures: np.ndarray) -> np.ndarray:
    return np.abs(figures[0]) / np.maximum(figures[1:].std(0, ddof=1), 1e-12)


def _instruments(regressions: Regressions, edges: Sequence[Edge]) -> Iterator[Check]:
    """If a causes b, what moves a moves b in proportion (Hausman 1978). If they share a hidden cause, it does not.

    The search may have made up for that with an arrow from the root to b, which then just cancels the path through a.
    """
    names, roots, trials = regressions.scores.names, regressions.roots, []
    among = regressions.covariances[0][np.ix_(regressions.terms, regressions.terms)]
    direct = {(edge.source, edge.target) for edge in edges}
    for name, b in regressions.outcomes.items():
        parents = regressions.neighbours(name, edges)[0]
        # The roots without an arrow to b make one instrument, and each of the others one of its own.
        sets = np.array([f"+{root.name}" if (root.name, name) in direct else "" for root in roots])
        for a in parents:
            others = [parent for parent in parents if parent != a]
            moved, net, rest = (regressions.of_roots(*own) for own in ((a, others), (b, others), (b, parents)))
            for key in np.unique(sets):
                step = among @ (moved[0] * (sets == key)) * (sets == key)
                if _z(moved @ step) > regressions.quantile(LEVEL / len(roots)):
                    trials.append(((names[a], name), bool(key), net @ step, rest @ step))
    if not trials:
        return
    doubted = {
        arrow: None
        for arrow, is_drawn, net, rest in trials
        # Less than half of what the arrow predicts arrives. Beside a drawn arrow, that is to say nothing at all.
        if _z(rest) > regressions.quantile(LEVEL / len(trials))
        and net[0] / (net[0] - rest[0]) < 0.5
        and not (is_drawn and _z(net) > regressions.quantile(LEVEL))
    }
    tested = {arrow for arrow, *_ in trials}
    if not doubted:
        message = f"What moves the tail of an arrow moves its head too, as far as {len(tested)} could be tested."
        yield Check("hidden_common_cause", "pass", 0.0, message)
        return
    message = (
        f"An arm or a cause moves {listing(f'{a} without moving {b}' for a, b in doubted)} as an arrow would. The two "
        "may share a hidden cause, or a direct effect cancels the path. Measure what they may have in common."
    )
    yield Check("hidden_common_cause", "warn", float(len(doubted)), message, latents=(), arrows=tuple(doubted))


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
