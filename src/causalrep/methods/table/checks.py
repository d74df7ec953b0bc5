"""Checks of fit and sample size for a linear model of one table."""

from __future__ import annotations

from causalrep.result import Check
from causalrep.result.verdict import Status, held_out_check
from causalrep.stats.fit_indices import ACCEPTABLE_CFI, ACCEPTABLE_RMSEA, CLOSE_RMSEA, is_exact

# (rows, rows for each parameter): the customary minimum for structural equation models, and half of it.
ENOUGH, TOO_FEW = (200, 5.0), (100, 2.5)


def check_fit(indices: dict[str, float]) -> Check:
    if indices["df"] <= 0:
        return Check(
            "model_fit", "untestable", None, "The graph joins everything to everything, so any data would fit it."
        )
    ratio = indices["chi_square"] / indices["df"]
    figures = _figures(indices)
    if is_exact(indices):
        return Check("model_fit", "pass", ratio, f"The model reproduces the correlations ({figures}).")
    if _is_acceptable(indices):
        return Check(
            "model_fit",
            "warn",
            ratio,
            f"The model fits approximately ({figures}): weak links may be missing.",
        )
    message = (
        f"The model leaves clear correlations unexplained ({figures}): read it as a summary, not as the mechanism."
    )
    return Check("model_fit", "fail", ratio, message)


def check_held_out_fit(indices: dict[str, float]) -> Check | None:
    """Half of the rows miss weak edges that all of them find, so close fit passes."""
    if indices["df"] <= 0:
        return None
    is_close = is_exact(indices) or (indices["rmsea"] <= CLOSE_RMSEA and indices["cfi"] >= ACCEPTABLE_CFI)
    status: Status = "pass" if is_close else "warn" if _is_acceptable(indices) else "fail"
    return held_out_check(status, indices["rmsea"], _figures(indices))


def _is_acceptable(indices: dict[str, float]) -> bool:
    return indices["rmsea"] <= ACCEPTABLE_RMSEA and indices["cfi"] >= ACCEPTABLE_CFI


def _figures(indices: dict[str, float]) -> str:
    ratio = indices["chi_square"] / indices["df"]
    return f"chi-square/df {ratio:.2f}, RMSEA {indices['rmsea']:.3f}, CFI {indices['cfi']:.2f}"


def check_sample_size(rows: float, parameters: int) -> Check:
    each = rows / parameters
    seen = f"{rows:,.0f} rows, {each:,.1f} for each parameter"
    if rows >= ENOUGH[0] and each >= ENOUGH[1]:
        return Check("sample_size", "pass", each, f"{seen}.")
    status: Status = "warn" if rows >= TOO_FEW[0] and each >= TOO_FEW[1] else "fail"
    wanted = max(ENOUGH[0], ENOUGH[1] * parameters)
    return Check(
        "sample_size", status, each, f"{seen}: latents and links are easily missed. Aim for {wanted:,.0f} rows or more."
    )
