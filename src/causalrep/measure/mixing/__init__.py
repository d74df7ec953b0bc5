"""The measurement step for a dense linear mixing: from many columns to a few coordinates that span the latents."""

from causalrep.measure.mixing.moments import Moments, Whitened
from causalrep.measure.mixing.stage import DenseMixing, Measurement, measure_mixing

__all__ = ["DenseMixing", "Measurement", "Moments", "Whitened", "measure_mixing"]
