"""Step 3: the shared columns of the joint mixing matrix, with their sampling errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from causalrep.methods.unpaired.matching import Match
from causalrep.methods.unpaired.sources import Domain


class JointMixing:
    """The effect of each shared source on every column of every domain, in standard deviations."""

    def __init__(self, domains: Sequence[Domain], matches: Sequence[Match]) -> None:
        self.domains = domains
        self.picks = [np.zeros((len(matches), domain.size)) for domain in domains]  # (shared, sources), signed
        for shared, match in enumerate(matches):
            for domain, source, sign in match.members:
                self.picks[domain][shared, source] = sign
        self.matrix = np.vstack([domain.mixing @ pick.T for domain, pick in zip(domains, self.picks)])
        self.places = [(number, j) for number, domain in enumerate(domains) for j in range(len(domain.columns))]

    def covariance(self, first: int, second: int) -> np.ndarray:
        """Of the errors in two rows of the matrix. ICA's error E turns a row b into b - bE."""
        (number, v), (other, w) = self.places[first], self.places[second]
        if number != other:
            return np.zeros((self.matrix.shape[1],) * 2)
        domain, pick = self.domains[number], self.picks[number]
        a, b, errors = domain.mixing[v], domain.mixing[w], domain.components
        covariance = np.diag((a * b) @ errors.error_variance) + np.outer(b, a) * errors.error_covariance
        if v == w:
            unexplained = max(1 - a @ a, 0) if domain.noise.any() else 0
            covariance += unexplained / len(domain.sources) * (np.eye(domain.size) + domain.noise)
        return pick @ covariance @ pick.T
