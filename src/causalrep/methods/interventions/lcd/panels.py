"""The report's panels for `lcd`: environments against latents, and each latent's strongest columns."""

from __future__ import annotations

import numpy as np

from causalrep.methods.interventions.lcd.moments import Moments
from causalrep.result.panels import Heatmap, Listing, Panel


def panels(
    latents: Moments, environments: list[str], strongest: dict[str, dict[str, float]], counts: bool
) -> tuple[dict[str, np.ndarray], tuple[Panel, ...]]:
    """The panels, and the arrays that they show."""
    variances, names = (latents.covariances + latents.noise).diagonal(0, 1, 2), list(strongest)
    arrays = {"shifts": latents.means[1:], "spreads": np.log2(variances[1:] / variances[0]) / 2}
    unit = "log rate" if counts else "standard deviations of the column"
    return arrays, (
        Heatmap(
            title="Environments against latents: means",
            caption="How far each environment moves each latent, in the control's standard deviations. "
            "A latent also moves when its ancestor is hit.",
            rows=environments[1:],
            columns=names,
            array="shifts",
        ),
        Heatmap(
            title="Environments against latents: spreads",
            caption="Each latent's standard deviation beside the control's, in doublings.",
            rows=environments[1:],
            columns=names,
            array="spreads",
        ),
        Listing(
            title="Strongest genes" if counts else "Strongest columns",
            caption=f"Those that tell most about each latent, with the effect of one unit of it in {unit}.",
            header=["Latent", "Rise with it", "Fall with it"],
            rows=[
                [name, *(", ".join(f"{c} ({w:+.2f})" for c, w in top.items() if sign * w > 0) for sign in (1, -1))]
                for name, top in strongest.items()
            ],
        ),
    )
