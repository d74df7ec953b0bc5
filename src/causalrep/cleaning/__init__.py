"""The step between reading and fitting: rows and columns that would mislead any method are set aside."""

from causalrep.cleaning.stage import Cleaned, clean

__all__ = ["Cleaned", "clean"]
