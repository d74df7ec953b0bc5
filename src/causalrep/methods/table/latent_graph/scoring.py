"""The penalised likelihood that the search minimises."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from causalrep.methods.table.latent_graph.constraints import Constraints
from causalrep.methods.table.latent_graph.structure import Arrow, Structure
from causalrep.stats.correlations import Correlations
from causalrep.stats.path_model import PathFit, maximise

# A new latent starts as a sum of known variables plus this much noise of its own, away from the boundary.
STARTING_NOISE = 0.1
# The search ends after so many fits, or so much work (the sum of the cubes of their parameter counts).
MOST_FITS = 1500
MOST_WORK = 1e11


class Scored(NamedTuple):
    structure: Structure
    fit: PathFit
    score: float

    def polished(self) -> Scored:
        """The search needs deviances only to a fraction of one. Reported weights need more."""
        fit = maximise(self.fit.model, self.fit.data, self.fit.completed, tolerance=1e-6)
        return Scored(self.structure, fit, self.score + fit.deviance - self.fit.deviance)


@dataclass(frozen=True)
class Proposal:
    """A structure to try. `seeds` start its new latents as sums (size, old variables) of the old fit's variables."""

    structure: Structure
    seeds: Mapping[int, np.ndarray] = field(default_factory=dict)
    renumbered: bool = False  # whether a latent's node may have meant another latent in the old structure


class Scorer:
    """Deviance, plus ln n for each parameter, plus the cost of having picked each edge among all possible ones.

    Plain BIC leaves the last part out, and so takes in chance edges as the columns grow (Foygel and Drton 2010).
    """

    def __init__(self, data: Correlations, constraints: Constraints | None = None) -> None:
        self.constraints = constraints
        self.data, self.fits, self.work = data, 0, 0.0
        # Dependent rows shrink the deviance. They must not lower the bar as well.
        self.parameter_cost = float(np.log(max(data.rows * data.design_effect, 8)))
        self.picking_cost = 2 * float(np.log(len(data.names)))

    @property
    def is_spent(self) -> bool:
        return self.fits > MOST_FITS or self.work > MOST_WORK

    def admit(self, structure: Structure) -> Structure | None:
        """The structure as the search may hold it, if it may: acyclic, minimal and obedient to the knowledge."""
        if not structure.is_acyclic:
            return None
        if self.constraints:
            return self.constraints.admit(structure)
        minimal = structure.minimal()
        return minimal if minimal.is_acyclic else None

    def upright(self, structure: Structure) -> Structure:
        """The moves look for a latent's columns among its children, so among equivalent graphs take that one."""
        return self.constraints.enforce(structure) if self.constraints else structure.latents_first()

    def arrow_cost(self, structure: Structure, arrow: Arrow) -> float:
        a, b = arrow
        among_latents = min(a, b) >= structure.columns
        picking = np.log(len(structure.sizes)) / 2 if among_latents else self.picking_cost
        return self.parameter_cost * structure.size(a) * structure.size(b) + picking

    def penalty(self, structure: Structure) -> float:
        total = sum(self.arrow_cost(structure, arrow) for arrow in structure.arrows)
        for latent, size in structure.sizes.items():
            total += size * (self.parameter_cost + self.picking_cost) / 2 - self.parameter_cost * size * (size - 1) / 2
            # A cover's children are picked once, not once for each of its members.
            measured_children = sum(child < structure.columns for child in structure.children[latent])
            total -= self.picking_cost * max(measured_children - 1, 0) * len(structure.partners(latent))
        return total

    def cost_matrix(self, structure: Structure) -> np.ndarray:
        """The cost [source, target] of an arrow between any two of the structure's variables."""
        owners = np.array(structure.owners)
        hidden = owners >= structure.columns
        among_latents = np.log(max(len(structure.sizes), 1)) / 2
        cost = self.parameter_cost + np.where(np.outer(hidden, hidden), among_latents, self.picking_cost)
        if self.constraints:
            cost = cost + self.constraints.cost(structure)
        return np.where(owners[:, None] == owners, 0.0, cost)

    def score(self, structure: Structure, joint: np.ndarray, to_beat: float = np.inf) -> Scored:
        self.fits += 1
        self.work += (len(structure.model.sources) + structure.model.size) ** 3
        penalty = self.penalty(structure)
        fit = maximise(structure.model, self.data, joint, to_beat - penalty)
        return Scored(structure, fit, fit.deviance + penalty)

    def attempt(self, proposal: Proposal, current: Scored, to_beat: float = np.inf) -> Scored:
        """Fit a proposal, starting from what the current fit knows."""
        return self.score(proposal.structure, carry_over(proposal, current.structure, current.fit.completed), to_beat)


def carry_over(proposal: Proposal, old: Structure, covariance: np.ndarray) -> np.ndarray:
    """A guess at the covariance of the proposal's variables, from that of the old structure's."""
    new = proposal.structure
    known = {node: slots for node, slots in old.slots.items() if node < old.columns or not proposal.renumbered}
    sums, noise = np.zeros((len(new.owners), len(covariance))), np.zeros(len(new.owners))
    sums[: new.columns, : new.columns] = np.eye(new.columns)
    for latent in new.sizes:
        slots, seed = new.slots[latent], proposal.seeds.get(latent)
        if seed is not None and len(seed) == len(slots):
            sums[slots], noise[slots] = seed, STARTING_NOISE
        elif len(known.get(latent, ())) == len(slots):
            sums[slots, old.slots[latent]] = 1
        else:
            below = old.slots_of(child for child in sorted(new.children[latent]) if child in known)
            leading = principal_sums(covariance, below, len(slots))
            sums[slots[: len(leading)]], noise[slots] = leading, STARTING_NOISE
    joint = sums @ covariance @ sums.T
    joint += np.diag(noise * np.maximum(joint.diagonal(), 1e-3) + 1e-9)
    std = np.sqrt(joint.diagonal())
    std[: new.columns] = 1
    return joint / np.outer(std, std)


def principal_sums(covariance: np.ndarray, slots: list[int], count: int) -> np.ndarray:
    """The leading principal components (count, variables) of some standardised variables."""
    std = np.sqrt(covariance.diagonal()[slots])
    directions = np.linalg.eigh(covariance[np.ix_(slots, slots)] / np.outer(std, std))[1][:, ::-1][:, :count]
    sums = np.zeros((directions.shape[1], len(covariance)))
    sums[:, slots] = directions.T / std
    return sums
