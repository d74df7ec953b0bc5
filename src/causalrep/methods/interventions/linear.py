"""What `lcd` and `lscale` share: latents that are linear in a dense mixing's coordinates, and their panels."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from causalrep.core.model import Decoding, stored
from causalrep.graph import Graph
from causalrep.measure.mixing import DenseMixing, Moments
from causalrep.result.panels import Heatmap, Listing, Panel
from causalrep.study import Study


class LinearLatents(Decoding):
    """The latents are `encoder @ (coordinates - centre)`, with mean 0 and variance 1 in the control."""

    mixing: DenseMixing = stored("reduction")
    centre: np.ndarray  # (m,)
    encoder: np.ndarray  # (latents, m)
    decoder: np.ndarray  # (m, latents)

    def transform(self, study: Study) -> np.ndarray:
        return (self.mixing.transform(study) - self.centre) @ self.encoder.T

    def intervene(self, study: Study, change: Mapping[str, np.ndarray], graph: Graph) -> np.ndarray:
        return self.mixing.shifted(study, np.column_stack([change[name] for name in graph.latents]) @ self.decoder.T)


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
            title="Environments against latents: standard deviations",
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
