"""The linear split: a row is its class's mean, its domain's shift and noise. The shifts span the changing latents.

Everything is fitted given the class, so a domain with other shares of the classes does not count as shifted.
"""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp, softmax

from causalrep.core.model import Model

# Added to the noise's covariance, as a share of its mean variance, so that it can be inverted.
SHRINKAGE = 1e-3
EM_STEPS = 15


class Classes(Model):
    """Gaussian classes with one covariance."""

    means: np.ndarray  # (classes, axes)
    precision: np.ndarray  # (axes, axes)
    shares: np.ndarray  # (classes,)

    def evidence(self, z: np.ndarray) -> np.ndarray:
        """Log densities (rows, classes), up to a constant for each row. A class without rows is ruled out."""
        weights = self.precision @ self.means.T
        return np.where(self.shares > 0, z @ weights - (self.means * weights.T).sum(1) / 2, -np.inf)

    def shift_of(self, z: np.ndarray, within: np.ndarray | None = None) -> np.ndarray:
        """The shift (axes,) of rows without labels, by EM with their own shares of the classes.

        It starts from no shift, and from unchanged shares; the likelier end wins. `within` projects it on a subspace.
        """
        project, mean = np.eye(z.shape[1]) if within is None else within, z.mean(0)
        evidence, ends = self.evidence(z), []
        for shift in (np.zeros_like(mean), (mean - self.shares @ self.means) @ project):
            shares = self.shares
            for _ in range(EM_STEPS):
                joint = evidence - self.means @ (self.precision @ shift) + np.log(shares + 1e-12)
                shares = softmax(joint, 1).mean(0)
                shift = (mean - shares @ self.means) @ project
            joint = evidence - self.means @ (self.precision @ shift) + np.log(shares + 1e-12)
            ends.append((logsumexp(joint, 1).mean() + (mean - shift / 2) @ self.precision @ shift, shift))
        return max(ends, key=lambda end: end[0])[1]


def fit_classes(
    z: np.ndarray, probabilities: np.ndarray, groups: np.ndarray, domains: int
) -> tuple[Classes, np.ndarray]:
    """The classes, and the shifts (domains, axes), from `probabilities` (rows, classes) that are 0 in unused rows."""
    weights, count = probabilities.sum(1), probabilities.shape[1]
    members = np.eye(domains)[groups] * weights[:, None]
    table = members.T @ (probabilities / np.maximum(weights, 1e-12)[:, None])
    # One row's worth of pull towards no shift settles what classes and domains could both explain.
    normal = np.block([[np.diag(table.sum(0) + 1e-9), table.T], [table, np.diag(table.sum(1) + 1)]])
    sums = np.vstack([probabilities.T @ z, members.T @ z])
    effects = np.linalg.solve(normal, sums)
    noise = ((z.T * weights) @ z - sums.T @ effects) / weights.sum()
    noise += (SHRINKAGE * noise.diagonal().mean() + 1e-12) * np.eye(len(noise))
    classes = Classes(means=effects[:count], precision=np.linalg.inv(noise), shares=table.sum(0) / table.sum())
    return classes, effects[count:]


class Split(Model):
    unmixing: np.ndarray  # (axes, latents), the changing latents first; the noise is white in the latents
    shifts: np.ndarray  # (domains, changing latents)

    @property
    def changing(self) -> int:
        return self.shifts.shape[1]

    @property
    def directions(self) -> np.ndarray:
        """(changing latents, axes): how a unit of each moves a row."""
        return np.linalg.inv(self.unmixing)[: self.changing]


def split_by(classes: Classes, shifts: np.ndarray, rows: np.ndarray) -> Split:
    """The changing latents are the directions in which domains of so many `rows` are shifted beyond sampling error."""
    whitener = np.linalg.cholesky(classes.precision)
    centred = (shifts - rows @ shifts / rows.sum()) @ whitener
    _, singular, rotation = np.linalg.svd(centred * np.sqrt(rows)[:, None])
    # The largest singular value of pure noise, with a margin of two of its standard deviations or more.
    changing = int((singular > np.sqrt(len(rows) - 1) + np.sqrt(len(whitener)) + 2).sum())
    # The invariant block has no order of its own, so it takes that of the variance between the classes.
    rest = rotation[changing:]
    between = (classes.means * np.sqrt(classes.shares)[:, None]) @ whitener @ rest.T
    rest = np.linalg.svd(between)[2] @ rest if len(rest) else rest
    unmixing = whitener @ np.vstack([rotation[:changing], rest]).T
    return Split(unmixing=unmixing, shifts=shifts @ unmixing[:, :changing])
