"""On pictures, sparsity is that of the pixels. The codes mix every latent."""

import numpy as np
from linear_codec import coded_study

import causalrep
from causalrep.methods.nonlinear.sparse_ica.pixels import pivot_pixels


def fitted(patterns, quick_training):
    z = np.random.default_rng(0).normal(size=(1500, len(patterns)))
    study = coded_study((0.5 + 0.1 * z @ patterns).reshape(-1, 4, 6, 1), len(patterns))
    with quick_training(0.1):
        return z, causalrep.discover(study, method="sparse-ica", latents=len(patterns), resamples=0, jobs=1)


def test_latents_that_light_their_own_pixels_are_found(quick_training):
    z, result = fitted(np.eye(3).repeat(8, axis=1), quick_training)
    assert np.abs(np.corrcoef(z, result.latents, rowvar=False)[:3, 3:]).max(1).min() > 0.98
    assert result.check("structural_sparsity").status == "pass"
    assert ((result.arrays["sheet.support"] > 50).reshape(3, -1).sum(1) == 8).all()


def test_latents_that_light_every_pixel_are_not_claimed(quick_training):
    _, result = fitted(np.random.default_rng(1).normal(size=(3, 24)) / 2, quick_training)
    assert (result.check("structural_sparsity").status, result.identifiability.level) == ("fail", "none")


def test_the_pivot_pixels_skip_the_background_and_begin_with_no_repeats():
    intensities = np.zeros((300, 16))
    intensities[:, :6] = np.random.default_rng(0).random((300, 3)).repeat(2, axis=1)
    pixels = pivot_pixels(coded_study(intensities.reshape(-1, 4, 4, 1), 3).pictures, 0)
    assert (sorted(pixels), sorted(pixels[:3] // 2)) == (list(range(6)), [0, 1, 2])
