"""Predictions that survive a new domain."""

from causalrep.methods.shift.method import IMSDA, IRM, ICaRL, InvariantBlock, LinearAdaptation, Pooled

METHODS = [IMSDA, LinearAdaptation, ICaRL, InvariantBlock, IRM, Pooled]
