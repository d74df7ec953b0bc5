"""The report's sheets: translations, drawn tuples and traversals."""

from __future__ import annotations

import numpy as np

from causalrep.methods.translation.checks import Trial
from causalrep.methods.translation.pictures import PictureTranslator
from causalrep.result.panels import Sheet

SHOWN, PERCENTILES = 12, [2, 10, 30, 50, 70, 90, 98]


def sheets(
    translator: PictureTranslator, trial: Trial, names: list[str], latents: list[str], rng: np.random.Generator
) -> list[tuple[Sheet, np.ndarray]]:
    each = max(1, SHOWN // len(names))
    rows = np.concatenate([rng.permutation(np.flatnonzero(trial.source == k))[:each] for k in range(len(names))])[
        :SHOWN
    ]
    given, source = trial.given[rows], trial.source[rows]
    translated = [translator.translate(given, source, np.full(len(rows), k), rng) for k in range(len(names))]
    translations = Sheet(
        title="Translations",
        caption="Held-out pictures, under the names of their domains, and each as it would be in every domain.",
        rows=["given", *(f"to {name}" for name in names)],
        columns=[names[k] for k in source],
        array="sheet.translations",
    )
    tuples = Sheet(
        title="Matched tuples",
        caption="New pictures. Those in one column come from the same noise, and differ in the changing latents.",
        rows=names,
        columns=[str(number + 1) for number in range(SHOWN)],
        array="sheet.tuples",
    )
    traversals = Sheet(
        title="Traversals",
        caption="A typical picture with one latent moved through its percentiles. The changing latents come first.",
        rows=latents,
        columns=[f"{percentile}%" for percentile in PERCENTILES],
        array="sheet.traversals",
    )
    traversed = translator.traverse(trial.given, trial.source, PERCENTILES)
    drawn = np.ascontiguousarray(translator.draw(SHOWN, rng).swapaxes(0, 1))
    return [(translations, np.array([given, *translated])), (tuples, drawn), (traversals, traversed)]
