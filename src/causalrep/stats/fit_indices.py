"""The fit indices of structural equation modelling."""

from __future__ import annotations

import numpy as np

from causalrep.stats.correlations import Correlations
from causalrep.stats.path_model import PathFit
from causalrep.stats.test import Test

# Exact fit is rejected at this level, provided that χ²/df also exceeds what the treatment of ordinal items
# and skipped answers as added noise can account for.
MISFIT_LEVEL = 0.01
SLACK = 1.15
# The customary limits of close and acceptable fit (Browne and Cudeck 1992; Bentler 1990).
CLOSE_RMSEA, ACCEPTABLE_RMSEA, ACCEPTABLE_CFI = 0.05, 0.08, 0.90
# The customary limits beyond which a fit is called poor.
POOR_SRMR, POOR_RMSEA, POOR_DISPERSION = 0.10, 0.10, 2.0


def fits_exactly(fit: PathFit) -> bool:
    test = fit.test()
    return test.p_value > MISFIT_LEVEL or test.statistic < SLACK * test.df


def dispersion(fit: PathFit) -> float:
    """χ²/df, and no less than one: by how much the misfit exceeds sampling error."""
    test = fit.test()
    return max(test.statistic / test.df, 1.0) if test.df > 0 else 1.0


def srmr(fit: PathFit) -> float:
    return root_mean_residual(fit.data, fit.joint[: fit.columns, : fit.columns])


def root_mean_residual(data: Correlations, fitted: np.ndarray) -> float:
    squares = data.residuals(fitted)[np.triu_indices(len(fitted))] ** 2
    return float(np.sqrt(squares.sum() / (len(squares) - data.unseen_pairs)))


def is_exact(indices: dict[str, float]) -> bool:
    """Coarse answers can hide much misfit in the slack, which their RMSEA then shows."""
    is_slight = indices["chi_square"] < SLACK * indices["df"] and indices["rmsea"] <= CLOSE_RMSEA
    return indices["p_value"] > MISFIT_LEVEL or is_slight


def fit_indices(fit: PathFit) -> dict[str, float]:
    """χ² is rows times the discrepancy, as in lavaan. Its p-value has Bartlett's correction."""
    data = fit.data
    baseline = data.rows * (np.log(data.covariance.diagonal()).sum() - data.log_determinant)
    indices = indices_of(data, fit.joint[: fit.columns, : fit.columns], fit.deviance, fit.df, baseline)
    return indices | {"p_value": fit.test().p_value}


def indices_of(
    data: Correlations, fitted: np.ndarray, chi_square: float, df: int, baseline: float | None = None
) -> dict[str, float]:
    """The indices of any model of these correlations. The `baseline` is the χ² of unrelated columns."""
    p, df = len(fitted), max(df, 0)
    baseline_df = p * (p - 1) / 2 - data.unseen_pairs
    if baseline is None:
        scale = np.sqrt(data.covariance.diagonal())
        values = np.linalg.eigvalsh((fitted + np.diag(data.noise)) / np.outer(scale, scale))
        baseline = chi_square - data.rows * np.log(np.maximum(values, 1e-3)).sum()
    excess, baseline_ratio = max(chi_square - df, 0), baseline / baseline_df
    return {
        "chi_square": float(chi_square),
        "df": int(df),
        "p_value": Test.chi_square(chi_square, df).p_value,
        "rmsea": float(np.sqrt(excess / df / data.rows)) if df else 0.0,
        "cfi": float(1 - excess / max(baseline - baseline_df, excess, 1e-12)),
        "tli": float((baseline_ratio - chi_square / df) / ((baseline_ratio - 1) or 1)) if df else 1.0,
        "srmr": root_mean_residual(data, fitted),
    }
