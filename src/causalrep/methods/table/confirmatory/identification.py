"""Whether any data could determine a model's parameters."""

from __future__ import annotations

import numpy as np

from causalrep.errors import InputError, listing
from causalrep.graph.model_syntax import Parameter, mistake
from causalrep.methods.table.confirmatory.fitting import Layout
from causalrep.stats.correlations import Correlations

# Of the information with a unit diagonal: rounding leaves a zero below the first, and a part in it below the second.
ZERO_EIGENVALUE, ZERO_PART = 1e-11, 1e-8


def refuse_unidentified(layout: Layout, data: Correlations) -> None:
    """Raise `InputError` with the parameters that can move together and leave the covariance as it is.

    The information has its largest rank almost everywhere, so one random point tells (Rothenberg's condition).
    """
    model, rng, basis = layout.model, np.random.default_rng(0), layout.restrictions.basis
    for latent in layout.names[len(data.names) :]:
        own = [p for p in layout.stated if p.operator == "=~" and p.left == latent]
        if all(p.value == 0 for p in own):
            raise mistake(own[0].line, f"{latent} is not identified, since all its loadings are fixed at zero.")
    parents, partners = np.bincount(model.targets)[model.targets], np.bincount(model.pairs.ravel())[model.pairs]
    sizes = np.concatenate([0.8 / np.sqrt(parents), np.ones(model.size), 0.7 / np.sqrt(partners.prod(1))])
    information = layout.start(data, sizes * rng.uniform(0.5, 1, len(sizes))).free_information
    scale = np.sqrt(information.diagonal()) + 1e-30
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    if (null := vectors[:, values < ZERO_EIGENVALUE]).size:
        is_open = basis @ ((null**2).sum(1) > ZERO_PART) > 0
        raise _error(layout, [p for p, moves in zip(layout.parameters, is_open) if moves], null.shape[1], data)


def _error(layout: Layout, open_: list[Parameter], missing: int, data: Correlations) -> InputError:
    involved = {name for p in open_ for name in (p.left, p.right)}
    stated = sorted((p for p in open_ if p.line), key=lambda p: p.line or 0)
    lines = sorted({p.line or 0 for p in stated or [p for p in layout.stated if p.line and p.left in involved]})
    named = [*(f"{p} (line {p.line})" for p in stated), *(str(p) for p in open_ if not p.line)]
    advice = "Fix or take out a parameter, or give two the same label."
    for latent in (name for name in reversed(layout.names[len(data.names) :]) if name in involved):
        own = [p for p in layout.parameters if p.left == latent and (p.operator == "=~" or p.right == latent)]
        if all(p.value is None for p in own):
            advice = f"{latent} has no scale: fix one of its loadings, or write {latent} ~~ 1*{latent}."
        elif len(own) < 4:
            advice = f"{latent} has under three indicators: add one, link it to another variable, or fix its loadings."
    return InputError(
        f"The model is not identified (line{'s' * (len(lines) > 1)} {listing(lines)}): no data can determine "
        f"{listing(named, 10)}. It needs {missing} more restriction{'s' * (missing > 1)}. {advice}"
    )
