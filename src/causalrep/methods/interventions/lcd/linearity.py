"""The check for curved mechanisms, which leave the means and covariances nearly as a linear model has them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np
from scipy.special import chdtri

from causalrep.measure.mixing.moments import LEVEL
from causalrep.methods.interventions.lcd.likelihood import Design
from causalrep.result import Check

# Enough rows of the control to show a noticeable curve many times over.
MOST_ROWS = 20_000
# Shares of a latent's own noise. A curve below the first is an arrow too weak to matter.
NOTICEABLE, SERIOUS = 0.015, 0.04
# The curves are powers of a bounded function, so that a few extreme rows make none. It is straight this far, in s.d.
POWERS, STRAIGHT = np.array([1, 2, 3]), 1.5
# The encoder may mix about this much of one latent into another.
LEAK = 0.1


def check_linearity(control: np.ndarray, design: Design, names: Sequence[str]) -> Iterator[Check]:
    """In the control's latents (rows, latents), a latent less its linear part owes nothing to its non-descendants."""
    control = control[:: -(-len(control) // MOST_ROWS)]
    control = control[~np.isnan(control).any(1)]
    rows, size = control.shape
    if rows < 10 * (size + len(POWERS)):
        return
    graph, z, shares = nx.DiGraph(design.parents.T), (control - control.mean(0)) / control.std(0), {}
    for effect in np.flatnonzero(design.targeted).tolist():
        earlier = sorted(set(range(size)) - {effect} - nx.descendants(graph, effect))
        inverse = np.linalg.pinv(z[:, earlier])
        residual = z[:, effect] - z[:, earlier] @ (inverse @ z[:, effect])
        for place, cause in enumerate(earlier):
            shares[cause, effect] = _curved_share(residual / residual.std(), z[:, earlier], inverse, place)
    if not shares:
        return
    (cause, effect), share = max(shares.items(), key=lambda entry: entry[1])
    if share < NOTICEABLE or rows * share < chdtri(len(POWERS), LEVEL / len(shares)):
        yield Check("linearity", "pass", share, "In the control, no latent is noticeably a curve of another.")
        return
    message = (
        f"{names[effect]} follows a curve of {names[cause]} ({share:.0%} of its noise), so arrows may be missing or "
        "false. Transform the columns, or use --method lscale, which allows curved mechanisms."
    )
    curved = np.unique([pair for pair, own in shares.items() if own >= NOTICEABLE])
    yield Check("linearity", "fail" if share > SERIOUS else "warn", share, message, tuple(names[i] for i in curved))


def _curved_share(residual: np.ndarray, earlier: np.ndarray, inverse: np.ndarray, cause: int) -> float:
    """A leak of the residual into a skewed cause makes each curve covary with it by its mean slope: allow for that."""
    bounded, rows = np.tanh(earlier[:, [cause]] / STRAIGHT), len(residual)
    curves = bounded**POWERS - (bounded**POWERS).mean(0)
    linear = inverse @ curves
    curves -= earlier @ linear
    slopes = (POWERS * bounded ** (POWERS - 1) * (1 - bounded**2)).mean(0) / STRAIGHT - linear[cause]
    covariances = residual @ curves / rows
    variance = curves.T @ curves / rows + rows * LEAK**2 * np.outer(slopes, slopes)
    return float(covariances @ np.linalg.lstsq(variance, covariances)[0])
