"""Local identification for any design: the null space of the model's Jacobian, in a complete DAG.

Redefining the latents as (I + X) z leaves every covariance of x as it is, and gives each environment new
mechanisms. The null space is the X for which these still differ from the control's only as the design allows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

# Exact zeros come out near 1e-14, and generic values of these well-scaled models far above this.
ZERO = 1e-8
# Two experiments on the same targets show all that differs between them; a third guards against coincidence.
MOST_REPEATS = 3


def generic_weights(rng: np.random.Generator, support: np.ndarray) -> np.ndarray:
    """Weights [child, parent] away from zero, scaled so that variances do not grow with depth."""
    weights = support * rng.uniform(0.4, 1, support.shape) * rng.choice([-1, 1], support.shape)
    return weights / np.sqrt(np.maximum(support.sum(1, keepdims=True), 1))


def unmoved(order: Sequence[str], design: Sequence[Collection[str]], hard: bool) -> set[str]:
    """The latents whose noise, and if `hard` whose value up to scale, have no component in the null space."""
    size, rng = len(order), np.random.default_rng(0)
    moves = np.eye(size * size).reshape(-1, size, size)
    control = _mechanisms(rng, size, with_parents=True)
    counts = Counter(tuple(name in targets for name in order) for targets in design)
    for is_target in (np.array(key) for key in sorted(counts) for _ in range(min(counts[key], MOST_REPEATS))):
        changed = np.where(is_target[:, None], _mechanisms(rng, size, with_parents=not hard), control)
        response = _response(changed, moves)
        broken = [(response - _response(control, moves))[:, np.tri(size, dtype=bool) & ~is_target[:, None]]]
        if hard:
            broken.append(response[:, np.tri(size, k=-1, dtype=bool) & is_target[:, None]])
        left, singular, _ = np.linalg.svd(np.hstack(broken))
        moves = np.tensordot(left[:, (singular > ZERO).sum() :].T, moves, 1)
    motion = np.abs(_response(control, moves) + control @ moves)
    if hard:
        motion += np.abs(moves) * (1 - np.eye(size))
    # Rounding errors grow over the successive null spaces, so the cut lies midway, on a log scale, to one.
    return {name for name, most in zip(order, motion.max((0, 2))) if most < np.sqrt(ZERO)}


def _mechanisms(rng: np.random.Generator, size: int, with_parents: bool) -> np.ndarray:
    """Lower triangular B, with B z the unit noises."""
    return (np.eye(size) - generic_weights(rng, np.tri(size, k=-1) * with_parents)) * rng.uniform(0.5, 2, (size, 1))


def _response(mechanisms: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The derivative of B along each of the (moves, latents, latents) X: that of a Cholesky factor."""
    size = len(mechanisms)
    whitened = mechanisms @ moves @ np.linalg.inv(mechanisms)
    return -((whitened + whitened.transpose(0, 2, 1)) * (np.tri(size) - np.eye(size) / 2)) @ mechanisms
