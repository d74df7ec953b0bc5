"""Each perturbation's effect on each gene, from one pass over the cells."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from causalrep.core.model import Model
from causalrep.study import Study
from causalrep.study.storage.block import slabs_of

# In standard errors: a gene that lies further from the others' line has little say in where that line runs.
OUTLYING = 2.0
# A normal variable's median absolute value.
MEDIAN_DEVIATE = float(ndtri(0.75))


class Expression(Model):
    """From counts to log(1 + counts at a typical library size), which keeps zeros zero."""

    typical_size: float

    def of(self, counts: np.ndarray | sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the expression (cells, genes), and each cell's log library size relative to the typical one."""
        values = sparse.csr_array(counts, dtype=np.float32, copy=True)
        sizes = np.maximum(values.sum(1), 1) / self.typical_size
        values.data /= np.repeat(sizes, np.diff(values.indptr))
        np.log1p(values.data, out=values.data)
        return values, np.log(sizes)


@dataclass(frozen=True, eq=False)
class Effects:
    """In each gene's standard deviations among like cells, without what the normalisation adds to all genes."""

    values: np.ndarray  # (perturbations, genes)
    errors: np.ndarray  # (perturbations,) the standard error of each of its effects
    std: np.ndarray  # (genes,) of the expression
    baseline: np.ndarray  # (2 + covariates, genes) the control's mean, then the slopes of log size and the covariates
    scaling: np.ndarray  # (genes,) the effect of scaling all counts by e


class _Sums(NamedTuple):
    gram: np.ndarray  # (terms, terms)
    cross: np.ndarray  # (terms, genes)
    squares: np.ndarray  # (genes,)
    saturation: np.ndarray  # (genes,) the sum of x / (1 + x)


def typical_expression(study: Study) -> Expression:
    sizes = study.take(study.spaced_rows[:: -(-len(study.spaced_rows) // 2000)]).to_array().sum(1)
    return Expression(typical_size=float(max(np.median(sizes), 1)))


def measure_effects(study: Study, guides: sparse.csr_array, used: np.ndarray, expression: Expression) -> Effects:
    """Regress every gene on the perturbations, which serves one a cell and several alike.

    Args:
        study: Of counts.
        guides: (cells, perturbations) how much of each a cell has.
        used: (cells,) which cells take part.
        expression: The scale of the effects.
    """
    parts = study.each_partition(_sum, expression, by_row=[guides, used])
    gram, cross, squares, saturation = reduce(lambda a, b: _Sums(*map(np.add, a, b)), parts)
    count, cells = guides.shape[1], used.sum()
    inverse = np.linalg.inv(gram + 1e-9 * np.diag(gram.diagonal() + 1))
    slopes = inverse @ cross
    std = np.sqrt(np.maximum(squares - (slopes * cross).sum(0), 0) / max(cells - len(gram), 1))
    std[std < 1e-6] = np.inf
    errors, scaling = np.sqrt(inverse.diagonal()[:count]), saturation / cells / std
    values = slopes[:count] / std
    values -= robust_slopes(values, scaling, errors)[:, None] * scaling
    # Guides differ a little in ways that are no effect of theirs. Most genes show by how much.
    inflation = np.median(np.abs(values[:, np.isfinite(std)]), axis=1) / errors / MEDIAN_DEVIATE
    return Effects(
        values, errors * np.clip(inflation, 1, np.median(np.r_[inflation, 1]) + 0.2), std, slopes[count:], scaling
    )


def robust_slopes(values: np.ndarray, line: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return for each row of `values` the multiple of `line` that most of its entries lie on."""
    slopes = median_slopes(values, line)
    for _ in range(5):
        weights = np.exp(-(((values - slopes[:, None] * line) / errors[:, None] / OUTLYING) ** 2) / 2) * line
        slopes = (weights * values).sum(1) / np.maximum(weights @ line, 1e-12)
    return slopes


def median_slopes(values: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return for each row of `values` the multiple of `line` that leaves the least absolute deviations."""
    used = np.flatnonzero(line)
    ratios = values[:, used] / line[used]
    order = np.argsort(ratios, axis=1)
    below = np.abs(line[used])[order].cumsum(1)
    middle = np.take_along_axis(order, (below < below[:, -1:] / 2).sum(1, keepdims=True), 1)
    return np.take_along_axis(ratios, middle, 1)[:, 0]


def _sum(study: Study, guides: sparse.csr_array, used: np.ndarray, expression: Expression) -> _Sums:
    terms, genes, start = guides.shape[1] + 2 + len(study.covariates), len(study.columns), 0
    sums = _Sums(np.zeros((terms, terms)), np.zeros((terms, genes)), np.zeros(genes), np.zeros(genes))
    for slab in slabs_of(study.matrix):
        rows = slice(start, start := start + slab.shape[0])
        values, sizes = expression.of(slab if used[rows].all() else slab[np.flatnonzero(used[rows])])
        kept = rows.start + np.flatnonzero(used[rows])
        others = [] if study.covariate_values is None else [np.nan_to_num(study.covariate_values[kept])]
        amounts = np.column_stack([np.ones(len(kept)), sizes, *others])
        design = sparse.hstack([guides[kept], sparse.csr_array(amounts)], format="csr")
        sums.gram[:] += (design.T @ design).toarray()
        sums.cross[: guides.shape[1]] += (guides[kept].T @ values).toarray()
        sums.cross[guides.shape[1] :] += (values.T @ amounts).T
        sums.squares[:] += np.bincount(values.indices, values.data**2, genes)
        sums.saturation[:] += np.bincount(values.indices, -np.expm1(-values.data), genes)
    return sums
