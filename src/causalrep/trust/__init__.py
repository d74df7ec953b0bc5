"""What resampling says about any method's estimate: the stability of its parts, and its fit on other rows."""

from causalrep.trust.stability import with_stability

__all__ = ["with_stability"]
