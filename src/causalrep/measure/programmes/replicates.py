"""Effects and their errors from how replicates differ: donors, samples, or control guides.

Cells are averaged for each replicate and perturbation (pseudobulk; Crowell et al. 2020), and the averages are regressed
with moderated variances (Smyth 2004).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from causalrep.measure.programmes.regression import regress

# A t distribution with so many degrees of freedom is normal.
MOST_DF = 1e4


class Pools(NamedTuple):
    """The cells of one replicate that have one perturbation, or none."""

    members: sparse.csr_array  # (cells, pools)
    replicates: np.ndarray  # (pools,)
    perturbations: np.ndarray  # (pools,) the control comes after the last perturbation

    @classmethod
    def of(cls, guides: sparse.csr_array, used: np.ndarray, replicates: np.ndarray) -> Pools:
        cells, which = sparse.hstack([guides, sparse.csr_array((guides.sum(1) == 0)[:, None])], format="csr").nonzero()
        cells, which, kinds = cells[used[cells]], which[used[cells]], guides.shape[1] + 1
        codes, pools = np.unique(replicates[cells].astype(np.int64) * kinds + which, return_inverse=True)
        members = sparse.csr_array((np.ones(len(cells)), (cells, pools)), (len(used), len(codes)))
        return cls(members, np.unique(codes // kinds, return_inverse=True)[1], codes % kinds)


class Compared(NamedTuple):
    changes: np.ndarray  # (perturbations, genes) to add to the effects that weigh all cells alike
    errors: np.ndarray  # (perturbations, genes)
    df: float


def compare_replicates(pools: Pools, residuals: np.ndarray, traits: np.ndarray, count: int) -> Compared | None:
    """Return what the replicates say of the effects, or None if no perturbation and no control has two.

    Args:
        pools: Of `count` perturbations.
        residuals: (pools, genes) the mean residual of each pool's cells, in the genes' standard deviations.
        traits: (pools, terms) covariates that are the same throughout a replicate, such as a donor's sex.
        count: How many perturbations there are.
    """
    cells, is_control = pools.members.sum(0), pools.perturbations == count
    has_control = np.isin(pools.replicates, pools.replicates[is_control])
    # A replicate is its own control, if every perturbation can be compared in that way.
    is_paired = np.isin(np.arange(count), pools.perturbations[has_control]).all()
    blocks = _indicators(pools.replicates if is_paired else np.zeros_like(pools.replicates))
    # Where every cell has some perturbation, each is compared with the fit of all cells.
    terms = [
        _indicators(pools.perturbations, count + 1)[:, :count],
        blocks * is_control.any(),
        sparse.csr_array(traits),
    ]
    design = sparse.hstack(terms, "csr")

    def regressed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        weighted = design.T * weights
        fit = regress((weighted @ design).toarray(), weighted @ residuals, count)
        left, df = np.einsum("p,pg,pg->g", weights, residuals, residuals) - fit.explained, len(weights) - fit.rank
        return fit.slopes[:count], fit.variances, np.maximum(left, 0) / max(df, 1), df

    *_, variances, df = regressed(cells)
    if df < 1 or not variances.any():
        return None
    # What replicates differ by beyond their cells' noise. The more it is, the less a large replicate outweighs others.
    has_peers = np.bincount(pools.perturbations)[pools.perturbations] > 1
    between = max(np.mean(variances[variances > 0]) - 1, 0) / cells[has_peers].mean()
    changes, factors, variances, df = regressed(1 / (1 / cells + between))
    variances, total_df = moderated(variances, df)
    return Compared(changes, np.sqrt(np.outer(factors, variances)), total_df)


def moderated(variances: np.ndarray, df: float) -> tuple[np.ndarray, float]:
    """Return the genes' variances shrunk to a common one as far as they are alike, and their degrees of freedom.

    >>> variances, df = moderated(np.random.default_rng(0).chisquare(2, 1000) / 2, 2)
    >>> bool(variances.std() < 0.2 and df > 10)
    True
    """
    logs = np.log(variances[variances > 0]) - digamma(df / 2) + np.log(df / 2)
    if len(logs) < 2:
        return variances, df
    excess = logs.var(ddof=1) - polygamma(1, df / 2)
    # The other genes cannot lend more than they have.
    prior = min(df * (len(logs) - 1), MOST_DF)
    if excess > polygamma(1, prior / 2):
        prior = 2 * brentq(lambda half: polygamma(1, half) - excess, 1e-6, prior / 2)
    common = np.exp(logs.mean() + digamma(prior / 2) - np.log(prior / 2))
    return (prior * common + df * variances) / (prior + df), prior + df


def _indicators(codes: np.ndarray, count: int | None = None) -> sparse.csr_array:
    return sparse.eye_array(count or codes.max() + 1, format="csr")[codes]
