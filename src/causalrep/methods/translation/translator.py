"""What the models for pictures and for tables have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd

from causalrep.core.model import Model
from causalrep.study import Study
from causalrep.study.study import CHUNK_CELLS

BATCH = 256


class Translator(Model):
    """A fitted model. Rows `x` are a table's values or the bytes of pictures; domains are numbers, one for each row."""

    env: str
    domains: list[str]

    @property
    @abstractmethod
    def changing(self) -> int:
        """So many of the latents change, the first ones."""

    @abstractmethod
    def evidence(self, x: np.ndarray) -> np.ndarray:
        """The log density (rows, domains) of each row in each domain, up to a constant for the row."""

    @abstractmethod
    def latents(self, x: np.ndarray, source: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """(rows, latents). With `rng`, a draw from what the row leaves possible, and otherwise the best guess."""

    @abstractmethod
    def translate(self, x: np.ndarray, source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rows as they would be in the target domain."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """New rows (count, domains, ...) that share their noise across the domains."""

    def transform(self, study: Study) -> np.ndarray:
        known = self.labelled_domains(study)
        parts = ((rows_of(study, rows), known[rows]) for rows in batches(study))
        return np.vstack([self.latents(x, self.sources(x, own)) for x, own in parts])

    def labelled_domains(self, study: Study) -> np.ndarray:
        """Each row's place among the fitted domains, by its label; -1 without a label, or with a new one."""
        labels = study.design[self.env] if self.env in study.design else [None] * study.rows
        return pd.Index(self.domains).get_indexer(labels)

    def sources(self, x: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The `known` domains, and the likeliest one where that is -1."""
        source = known.copy()
        if (unknown := known < 0).any():
            source[unknown] = np.nan_to_num(self.evidence(x[unknown])).argmax(1)
        return source


def rows_of(study: Study, rows: np.ndarray) -> np.ndarray:
    if study.pictures is not None:
        return study.pictures[rows]
    return study.take(rows).to_array()


def batches(study: Study) -> Iterator[np.ndarray]:
    return spans(study.rows, BATCH if study.pictures is not None else max(BATCH, CHUNK_CELLS // len(study.columns)))


def spans(count: int, size: int = BATCH) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))
