"""From many columns to a few coordinates that span the latents, in no particular basis."""

from causalrep.measure.mixing.stage import Reduction, project, reduce, shifted

__all__ = ["Reduction", "project", "reduce", "shifted"]
