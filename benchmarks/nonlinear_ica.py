"""ivae beside FastICA, the VAE and a supervised ceiling, by size and noise. `nonlinear_ica.py 5 10` picks sizes."""

from __future__ import annotations

import sys

import numpy as np
import pandas as pd
from common import print_table, timed
from sklearn.decomposition import FastICA

import causalrep
from causalrep.core.neural import Training
from causalrep.nn.autoencoder import encoded, fit_decoder
from causalrep.nn.columns import principal_axes
from causalrep.nn.trainer import held_out_mask
from causalrep.simulate import as_table, changing_sources, matched_correlation, random_mixing
from causalrep.study import read_study

COLUMNS = {5: 25, 10: 100, 20: 500}
ROWS_A_DOMAIN, NOISES = 600, (0.0, 0.1, 0.3)


def ceiling(table: pd.DataFrame, z: np.ndarray) -> np.ndarray:
    """A network trained on the true latents."""
    options = causalrep.Options(jobs=1)
    study = read_study(table, options)
    x = principal_axes(study)[0].coordinates(study)
    x /= x[:, 0].std()
    return encoded(fit_decoder(x, (z / z.std(0)).astype(np.float32), held_out_mask(len(z), 0), Training(jobs=1))[0], x)


def main(sizes: list[int]) -> None:
    for latents in sizes:
        runs = []
        for noise in NOISES:
            rng = np.random.default_rng(latents)
            domain, z = changing_sources(rng, latents, 3 * latents + 5, ROWS_A_DOMAIN)
            table = as_table(rng, random_mixing(rng, latents, COLUMNS[latents])(z), noise)
            settings = {"latents": latents, "resamples": 0, "jobs": 1}
            ours, seconds = timed(causalrep.discover, table.assign(env=domain), env="env", **settings)
            others = (
                FastICA(latents, random_state=0).fit_transform(table),
                causalrep.discover(table, method="vae", **settings).latents,
            )
            scores = (
                matched_correlation(pd.DataFrame(found), z, ranks=True)[0]
                for found in (ours.latents, *others, ceiling(table, z))
            )
            runs.append((latents, COLUMNS[latents], noise, *scores, seconds))
        print_table(
            pd.DataFrame(
                runs, columns=["latents", "columns", "noise", "ivae", "FastICA", "vae", "ceiling", "ivae seconds"]
            )
        )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(COLUMNS))
