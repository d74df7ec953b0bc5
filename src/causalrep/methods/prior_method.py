"""A neural method made from a prior on the latents."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar, cast

from causalrep.core.neural import FlowMethod

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.core.model import Model
    from causalrep.nn import Prior, Task
    from causalrep.nn.latents import NamedLatents
    from causalrep.result import Check, Level
    from causalrep.study import Study


class Design(Protocol):
    """Which rows form the examples that a prior explains, and what else is known of each."""

    @property
    def labels(self) -> Sequence[str]:
        """The names of its domains or regimes."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know about how it was read."""

    def task(self, prior: Callable[[int], Prior]) -> Task:
        """Return the examples, for the prior that this builds from the number of latents."""


D = TypeVar("D", bound=Design)


class PriorMethod(FlowMethod, Generic[D]):
    """An invertible encoder, fitted by exact likelihood under a `Prior`. Subclass it with a `name` and `prior`.

    Restarts, the shared checks, stability, saving, `apply`, `whatif` and the report come with it. By default an
    example is one row, and the prior also gets its side variable: the domain's number with "env" in `requires`, the
    quantile in (-1, 1) with "aux", and nothing with neither.

    Attributes:
        level: What the prior's theory grants if its assumptions hold; `identifies` says it in words. The checks
            lower it. `whatif` sets no latent at the level "none".
    """

    level: ClassVar[Level] = "none"

    @abstractmethod
    def prior(self, latents: int, design: D) -> Prior:
        """Return a new, untrained prior. By default `design.domains` is the number of domains."""

    def checks(self, found: NamedLatents, design: D) -> Sequence[Check]:
        """Return checks of the prior's own assumptions. `found.learnt.latents` is (rows, latents)."""
        return ()

    def read_design(self, study: Study) -> D:
        """Return the design, or raise `InputError`."""
        from causalrep.nn.side import read_side

        return cast(D, read_side(study))

    def task(self, design: D) -> Task:
        """Return what is to be learnt."""
        return design.task(partial(self.prior, design=design))

    def interpret(self, found: NamedLatents, design: D) -> Estimate[Any]:
        """Return the estimate for the fitted latents. By default they have no arrows."""
        from causalrep.nn.noise import check_noise
        from causalrep.result import Identifiability
        from causalrep.result.result import NO_CLAIM

        claim = Identifiability(self.level, self.identifies or NO_CLAIM)
        return found.estimate(claim, [*self.checks(found, design), check_noise(found)], notes=design.notes)

    def fit(self, study: Study) -> Estimate[Any]:
        from causalrep.nn import learn
        from causalrep.nn.latents import name_latents

        design = self.read_design(study)
        learnt = learn(study, self.training, self.task(design))
        return self.interpret(name_latents(learnt, study, self.training, taken=design.labels), design)

    def check_design(self, study: Study) -> None:
        self.read_design(study)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Model | None:
        from causalrep.nn.representation import Decoded

        return (self.model_class or Decoded).restored(arrays, details)
