"""The checks of `lscale`, and how far its answer is identified."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.errors import listing
from causalrep.measure.mixing.moments import LEVEL
from causalrep.methods.interventions.lscale.encoder import Ordered
from causalrep.methods.interventions.lscale.scores import quadratics, tests
from causalrep.methods.interventions.verdict import IF_HARD, UP_TO_ANCESTORS, UP_TO_SCALE
from causalrep.result import Check, Identifiability, Level
from causalrep.result.verdict import Status
from causalrep.stats import Test

# Errors in the sinks already taken out inflate the later tests, so chance alone gives up to this much χ²/df.
SLACK, GROSS = 2.5, 5.0
# The features only approximate a score, and with enough rows any test sees that. So a misfit also has to be these
# shares of the environments' whole change, to warn and to fail.
SLIGHT_SHARE, GROSS_SHARE = 0.01, 0.03
# Rows for each test function, with which the χ² tests are accurate.
ENOUGH_ROWS = 20
# Of a latent that is clamped to a constant only leakage is left: a variance below this, beside 1 in the control.
CLAMPED = 0.01
# Two versions of a latent that share 95% of their variance are the same, and below 85% they are different latents.
SAME, ALIKE = 0.975, 0.92
IF_MISFIT = (
    "Leave out environments that change many things, or try --method lcd, which allows for noise and for several "
    "targets. For a nonlinear mixing, try --method gscale."
)


def check_fit(ordered: Ordered) -> Check:
    test = ordered.misfit
    if test.df <= 0:
        return Check("model_fit", "untestable", None, "With one latent, any environments would fit.")
    ratio = float(test.statistic / test.df)
    share = (test.statistic - test.df) / sum(change.whole().statistic for change in ordered.spaces[-1].changes)
    status: Status = "pass"
    if ratio > SLACK and share > SLIGHT_SHARE and test.p_value < LEVEL:
        status = "fail" if ratio > GROSS and share > GROSS_SHARE else "warn"
    message = {
        "pass": "Each environment changes the mechanism of one latent, and leaves the others alone",
        "warn": "One changed mechanism an environment comes close, but leaves some differences unexplained",
        "fail": "No linear mixture was found of which each environment changes one latent",
    }[status]
    return Check("model_fit", status, ratio, f"{message} (χ²/df {ratio:.2f}).", essential=True, advice=IF_MISFIT)


def check_coverage(untargeted: Sequence[str], latents: int) -> Check:
    if not untargeted:
        return Check("coverage", "pass", float(latents), "Every latent has an intervention.")
    message = f"No environment hits {listing(untargeted)}: {latents - len(untargeted)} of {latents} latents have one."
    return Check("coverage", "warn", float(latents - len(untargeted)), message, latents=tuple(untargeted))


def check_order(agreements: np.ndarray, names: Sequence[str]) -> Check:
    """Unrelated latents can change places and stay the same. So can the ends of a faint edge, but not unchanged."""
    if (agreement := float(agreements.min())) >= SAME:
        return Check("causal_order", "pass", agreement, "The other causal orders that fit give the same latents.")
    message = (
        f"Another causal order fits too, and in it a latent correlates only {agreement:.2f} with the one shown. "
        "Collect more rows, or add interventions that narrow their targets."
    )
    doubted = tuple(name for name, own in zip(names, agreements) if own < SAME)
    return Check("causal_order", "warn" if agreement >= ALIKE else "fail", agreement, message, latents=doubted)


def check_rows(rows: dict[str, int], size: int) -> Check:
    smallest, enough = min(rows, key=rows.__getitem__), ENOUGH_ROWS * tests(size)
    message = f"The smallest environment in use, {smallest}, has {rows[smallest]:,} rows"
    if rows[smallest] >= enough:
        return Check("sample_size", "pass", float(rows[smallest]), f"{message}.")
    return Check(
        "sample_size", "warn", float(rows[smallest]), f"{message}, so its scores are rough. Aim for {enough:,}."
    )


def check_hardness(ordered: Ordered, encoder: np.ndarray) -> Check:
    """Where a latent is cut off, those before it foretell neither its value nor its size."""
    statistic, df = 0.0, 0
    for latent, (space, sink) in enumerate(zip(*ordered)):
        # Unmixing has used up one slope on each earlier latent.
        df -= latent * bool(sink.environments)
        for k in sink.environments if latent else ():
            values = space.parts[k] @ encoder[: latent + 1].T
            values -= values.mean(0)
            earlier = quadratics(np.arcsinh(values[:, :-1] / np.maximum(values[:, :-1].std(0), 1e-12)))
            earlier = np.hstack([values[:, :-1], earlier[:, latent:]])
            own = np.column_stack([values[:, -1], abs(values[:, -1])])
            earlier, own = earlier - earlier.mean(0), own - own.mean(0)
            explained = earlier @ np.linalg.lstsq(earlier, own)[0]
            statistic += float((explained.var(0) / np.maximum(own.var(0), CLAMPED)).sum()) * len(own)
            df += 2 * earlier.shape[1]
    if df <= 0:
        return Check("hard_interventions", "untestable", None, "That the interventions cut all parents is assumed.")
    if statistic > GROSS * df and Test.chi_square(statistic, df).p_value < LEVEL:
        message = "Targets still depend on their parents, so the interventions were taken as soft"
        return Check("hard_interventions", "fail", statistic / df, f"{message} (χ²/df {statistic / df:.1f}).")
    message = "No target depends on earlier latents where it is hit. With one intervention on it, a linear dependence "
    return Check("hard_interventions", "pass", statistic / df, f"{message}would not show, and is assumed away.")


def claim(names: Sequence[str], targeted: np.ndarray, above: np.ndarray, hard: bool) -> Identifiability:
    """`above` is [descendant, ancestor]. Below an untargeted latent a change has two solutions, so none is claimed."""
    known = targeted & ~(above & ~targeted).any(1)
    levels: dict[str, Level] = {
        name: "none" if not own else "full" if hard else "partial" for name, own in zip(names, known)
    }
    advice, up_to = ([], UP_TO_SCALE) if hard else ([IF_HARD], UP_TO_ANCESTORS)
    if not known.all():
        advice.append(
            f"Intervene on what lies behind {listing(name for name, own in zip(names, targeted) if not own)}: now "
            "any basis of what is left would do."
        )
        lost = listing(name for name in names if levels[name] == "none")
        up_to = f"Not identified, for want of an intervention on them or on an ancestor: {lost}." + (
            f" Of the others: {up_to[0].lower()}{up_to[1:]}" if known.any() else ""
        )
    level: Level = "none" if not known.any() else "full" if hard and known.all() else "partial"
    return Identifiability(level, up_to, advice, levels)
