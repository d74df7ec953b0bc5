"""The fit indices of structural equation modelling."""

from __future__ import annotations

import numpy as np

from causalrep.stats.path_model import PathFit

# Exact fit is rejected at this level, provided that χ²/df also exceeds what the treatment of ordinal items
# and skipped answers as added noise can account for.
MISFIT_LEVEL = 0.01
SLACK = 1.15


def fits_exactly(fit: PathFit) -> bool:
    test = fit.test()
    return test.p_value > MISFIT_LEVEL or test.statistic < SLACK * test.df


def dispersion(fit: PathFit) -> float:
    """χ²/df, and no less than one: by how much the misfit exceeds sampling error."""
    test = fit.test()
    return max(test.statistic / test.df, 1.0) if test.df > 0 else 1.0


def residual_correlations(fit: PathFit) -> np.ndarray:
    return fit.data.residuals(fit.joint[: fit.columns, : fit.columns])


def rmsea(fit: PathFit) -> float:
    return float(np.sqrt(max(fit.deviance / fit.df - 1, 0) / fit.data.rows)) if fit.df > 0 else 0.0


def srmr(fit: PathFit) -> float:
    squares = residual_correlations(fit)[np.triu_indices(fit.columns)] ** 2
    return float(np.sqrt(squares.sum() / (len(squares) - fit.data.unseen_pairs)))


def fit_indices(fit: PathFit) -> dict[str, float]:
    """χ² is rows times the discrepancy, as in lavaan. Its p-value has Bartlett's correction."""
    data, df = fit.data, max(fit.df, 0)
    baseline = data.rows * (np.log(data.covariance.diagonal()).sum() - data.log_determinant)
    baseline_df = fit.columns * (fit.columns - 1) / 2 - data.unseen_pairs
    excess, baseline_ratio = max(fit.deviance - df, 0), baseline / baseline_df
    return {
        "chi_square": fit.deviance,
        "df": df,
        "p_value": fit.test().p_value,
        "rmsea": rmsea(fit),
        "cfi": float(1 - excess / max(baseline - baseline_df, excess, 1e-12)),
        "tli": float((baseline_ratio - fit.deviance / df) / ((baseline_ratio - 1) or 1)) if df else 1.0,
        "srmr": srmr(fit),
    }
