"""The one step that every estimate passes: its checks, its resamples, the edges that stand, and the verdict."""

from causalrep.confirm.step import confirm

__all__ = ["confirm"]
