"""The outcome of a hypothesis test."""

from __future__ import annotations

from typing import NamedTuple

from scipy.special import chdtrc


class Test(NamedTuple):
    """A statistic, its degrees of freedom, and the probability of a larger one under the null."""

    statistic: float
    df: float
    p_value: float

    @classmethod
    def chi_square(cls, statistic: float, df: float) -> Test:
        """Return the test of a χ² statistic. With no degree of freedom nothing is tested, and the p-value is 1."""
        return cls(float(statistic), df, float(chdtrc(df, max(statistic, 0.0))) if df > 0 else 1.0)

    def deflated(self, design_effect: float) -> Test:
        """Return a χ² test that took dependent rows for independent ones, corrected as by Rao and Scott (1981)."""
        return self.chi_square(self.statistic / design_effect, self.df)
