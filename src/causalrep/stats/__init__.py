"""Statistics that the methods share: correlations, rank tests and Gaussian likelihoods."""

from causalrep.stats.correlations import Correlations, correlate
from causalrep.stats.independence import gin_test
from causalrep.stats.rank import rank_test
from causalrep.stats.test import Test

__all__ = ["Correlations", "Test", "correlate", "gin_test", "rank_test"]
