"""A codec that needs no training, for the tests of methods on pictures."""

import numpy as np

from causalrep.options import Options
from causalrep.pictures.stage import with_codes
from causalrep.study import read_study


class LinearCodec:
    """The pixels' leading principal components."""

    finished = True

    def __init__(self, pictures, codes):
        flat = pictures.reshape(len(pictures), -1) / 255
        self.shape, self.centre = pictures.shape[1:], flat.mean(0)
        self.axes = np.linalg.eigh(np.cov(flat.T))[1][:, -codes:]

    def encode(self, pictures):
        return (pictures.reshape(len(pictures), -1) / 255 - self.centre) @ self.axes

    def decode(self, codes):
        return (self.centre + codes @ self.axes.T).clip(0, 1).reshape(-1, *self.shape)

    def arrays(self):
        return {}


def coded_study(intensities, codes, design=None, **options):
    """`intensities` (rows, height, width, channels) run from 0 to 1."""
    pictures = np.rint(255 * intensities.clip(0, 1)).astype(np.uint8)
    return with_codes(
        read_study({"images": pictures, **(design or {})}, Options(**options)), LinearCodec(pictures, codes)
    )


def patterned(rng, z, side=6):
    """Grey pictures (rows, side, side, 1) in which each latent weighs a pattern of its own."""
    patterns = np.linalg.qr(rng.normal(size=(side * side, z.shape[1])))[0].T
    return (0.55 + 0.12 * side / z.shape[1] ** 0.5 * z @ patterns).reshape(-1, side, side, 1)
