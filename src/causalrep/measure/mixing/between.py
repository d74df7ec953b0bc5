"""Directions chosen by how the groups differ."""

from __future__ import annotations

import numpy as np

# A direction read from the labels has error of squared length about `columns`: at four times that, 3/4 of it is signal.
RELIABLE_SHIFT = 4
PAST_THE_EDGE = 2


def shift_directions(sums: np.ndarray, weights: np.ndarray, leaks: np.ndarray, copies: float) -> np.ndarray:
    """Directions (columns, found) in which the groups' mean residuals differ reliably, in units of each column's noise.

    `sums` (groups, columns) adds up the gradient of each cell's log likelihood, and `weights` its variance.
    Errors in the loadings add `leaks @ leaks.T` (groups, groups) to the covariance of the standardised sums.
    """
    common = sums.sum(0) / np.maximum(weights.sum(0), 1e-12)
    # The added unit keeps a single count of a rare gene in a small group from looking like a shift.
    standard = (sums - weights * common) / np.sqrt(copies * (weights + 1))
    left, sizes, _ = np.linalg.svd(leaks, full_matrices=False)
    standard -= left * (1 - 1 / np.sqrt(1 + sizes**2)) @ (left.T @ standard)
    groups, columns = (weights > 0).any(1).sum(), sums.shape[1]
    _, singular, axes = np.linalg.svd(standard, full_matrices=False)
    edge = (np.sqrt(columns) + np.sqrt(groups)) ** 2
    return axes[singular**2 > max(RELIABLE_SHIFT * columns, PAST_THE_EDGE * edge)].T


def most_changed(scores: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The `count` combinations (coordinates, count) whose means and covariances change most, against those within."""
    rows = (groups >= 0) & ~np.isnan(scores).any(1)
    scores, groups = scores[rows] - scores[rows].mean(0), groups[rows]
    parts = [scores[groups == group] for group in np.unique(groups)]
    covariances = [np.atleast_2d(np.cov(part.T, bias=True)) for part in parts]
    within = sum(len(part) * covariance for part, covariance in zip(parts, covariances)) + 1e-6 * scores.T @ scores
    whiten = np.linalg.inv(np.linalg.cholesky(within / len(scores))).T
    change = np.zeros_like(whiten)
    for part, covariance in zip(parts, covariances):
        # Twice the Kullback-Leibler divergence from the pooled law, to second order.
        shift, stretch = part.mean(0) @ whiten, whiten.T @ covariance @ whiten - np.eye(len(whiten))
        change += len(part) * (np.outer(shift, shift) + stretch @ stretch / 2)
    return whiten @ np.linalg.eigh(change)[1][:, ::-1][:, :count]
