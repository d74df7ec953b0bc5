"""What the data would add to a model, by score tests, and what they would drop from it, by Wald tests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import chdtri, ndtri

from causalrep.errors import listing
from causalrep.graph.model_syntax import Parameter
from causalrep.measure.screening import Screened
from causalrep.methods.table.confirmatory.fitting import Fitted
from causalrep.result import Check
from causalrep.result.panels import Listing
from causalrep.stats.calibration import CELLS, DRAWS
from causalrep.stats.influence import sampling_errors
from causalrep.stats.path_model import SMALLEST_VARIANCE

LEVEL = 0.05
Z = float(-ndtri(LEVEL / 2))
# Score tests are made for so many parameters at a time, and so many of the largest are listed.
BATCH, MOST_LISTED = 2000, 200


class Addition(NamedTuple):
    """A parameter that is absent, fixed or tied to others, and what freeing it alone promises."""

    parameter: Parameter
    kind: str
    statistic: float  # the modification index: a χ² with one degree of freedom
    change: float  # standardised


def additions(fitted: Fitted, smallest: float, rows: Screened | None) -> list[Addition]:
    """Return those that reach the `smallest` effect and pass Bonferroni's bound, the clearest first.

    With `rows`, the variance of each score comes from their influence, and not from normal theory.
    """
    layout, fit, candidates = fitted.layout, fitted.fit, list(_candidates(fitted))
    if not candidates or fit.df <= 0:
        return []
    first, second = layout.ends([parameter for parameter, _ in candidates]).T
    is_arrow = np.array([bool(parameter.arrow) for parameter, _ in candidates])
    u, v = second, first + is_arrow * layout.model.size
    batches = (fit.score_tests(u[k : k + BATCH], v[k : k + BATCH])[:2] for k in range(0, len(u), BATCH))
    score, information = np.hstack([np.array(batch) for batch in batches])
    # A variable with no noise has no residual to correlate.
    total, noise = fit.joint.diagonal(), np.where(fit.variances > SMALLEST_VARIANCE, fit.variances, np.inf)
    between = np.where(is_arrow, total[first] / total[second], 1 / (noise[first] * noise[second])) ** 0.5
    change, statistic = score / information * np.where(u == v, 1 / total[first], between), score**2 / information
    large = np.flatnonzero(np.abs(change) > smallest)
    large = large[np.argsort(-statistic[large].round(6), kind="stable")[:MOST_LISTED]]
    if rows is not None and len(large):
        draws = int(np.clip(CELLS / fit.columns**2, *DRAWS))
        errors = sampling_errors(rows, draws, names=fit.data.names, variances=True)
        absorbed = fit.scores_under(errors) @ fit.score_tests(u[large], v[large]).absorbed.T
        variance = np.mean((fit.scores_under(errors, u[large], v[large]) - absorbed) ** 2, 0)
        statistic[large] = score[large] ** 2 / np.where(variance > 0, variance, np.inf)
    bound = chdtri(1, LEVEL / max(np.isfinite(information).sum(), 1))
    found = [Addition(*candidates[k], float(statistic[k]), float(change[k])) for k in large if statistic[k] > bound]
    return sorted(found, key=lambda addition: -round(addition.statistic, 6))


def _candidates(fitted: Fitted) -> Iterator[tuple[Parameter, str]]:
    layout, data = fitted.layout, fitted.fit.data
    latents, labels = layout.names[len(data.names) :], Counter(p.label for p in layout.parameters if p.label)
    for p in layout.parameters:
        if p.value is not None or labels[p.label or ""] > 1:
            yield p, "free the fixed value" if p.value is not None else "release the equality"
    indicators = {p.right for p in layout.parameters if p.operator == "=~"}
    items = [name for name in sorted(data.names) if name in indicators]
    others = [name for name in (*latents, *sorted(data.names)) if name not in items]
    graph = nx.DiGraph(p.arrow for p in layout.parameters if p.arrow)
    graph.add_nodes_from(layout.names)
    upstream = {name: nx.ancestors(graph, name) for name in others}
    joined = {frozenset((p.left, p.right)) for p in layout.parameters}
    if data.unseen is not None:
        joined |= {frozenset((data.names[i], data.names[j])) for i, j in np.argwhere(data.unseen)}
    for cause, effect in (*product(others, items), *permutations(others, 2)):
        if frozenset((cause, effect)) not in joined and effect not in upstream[cause]:
            is_loading = cause in latents and effect in indicators
            yield (Parameter(cause, "=~", effect), "loading") if is_loading else (Parameter(effect, "~", cause), "path")
    for names, kind in ((items, "correlated residuals"), (others, "covariance")):
        yield from ((Parameter(a, "~~", b), kind) for a, b in combinations(names, 2) if frozenset((a, b)) not in joined)


def needless(fitted: Fitted, errors: np.ndarray, smallest: float) -> list[list[str | float | None]]:
    """Return a row for each stated parameter whose interval holds zero, or lies below the smallest effect."""
    return [
        [str(p), p.line, value, value - Z * error, value + Z * error, why]
        for p, value, error in zip(fitted.layout.parameters, fitted.standardised.tolist(), errors.tolist())
        if p.line and p.left != p.right and (p.value is None or p.operator == "=~")
        if (why := "too small" if abs(value) + Z * error < smallest else "may be zero" * (abs(value) < Z * error))
    ]


def check_additions(found: Sequence[Addition], smallest: float) -> Check:
    if not found:
        return Check("omitted_parameters", "pass", 0.0, f"The data ask for no further parameter above {smallest:g}.")
    first = listing((f"{own.parameter} ({own.change:+.2f})" for own in found), 3)
    message = f"The data would add {first}. Each may stand in for another: change one at a time, and test on new rows."
    return Check("omitted_parameters", "warn", float(len(found)), message)


def modification_tables(
    found: Sequence[Addition], dropped: list[list[str | float | None]], smallest: float
) -> list[Listing]:
    return [
        Listing(
            title="What the data would add",
            name="additions",
            caption=f"Score tests of one parameter at a time. Listed are those whose expected standardised change is "
            f"above {smallest:g} and whose χ² is significant among all that were tried.",
            header=["parameter", "kind", "χ²", "expected change"],
            rows=[[str(own.parameter), own.kind, own.statistic, own.change] for own in found],
            decimals=2,
        ),
        Listing(
            title="What the data would drop",
            name="removals",
            caption=f"Your parameters whose standardised 95% interval holds zero, or lies wholly below {smallest:g}.",
            header=["parameter", "line", "standardised", "low", "high", "why"],
            rows=dropped,
            decimals=2,
        ),
    ]
