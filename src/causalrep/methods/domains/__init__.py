"""Methods for labelled domains, or a time index, over which mechanisms change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from causalrep.core.method import KNOWLEDGE, NONLINEAR, Method
from causalrep.graph.knowledge import Knowledge

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.methods.domains.icp.model import Regression
    from causalrep.study import Study


class ICP(Method):
    """The direct causes of a target: the predictors that are in every set on which its regression is invariant.

    The graph has an arrow from each to the target. `details` holds the accepted sets and intervals for all effects.
    """

    name = "icp"
    orients_by = "invariance"
    title = "Invariant causal prediction"
    papers = "Peters, Bühlmann and Meinshausen 2016; Heinze-Deml et al. 2018"
    needs = "Rows from two or more environments, a continuous or binary target, and its possible causes as columns."
    assumes = (
        "No environment acts on the target directly, and no hidden variable affects both it and a predictor. "
        "Its regression on its causes is linear or logistic or, with --nonlinear, smooth."
    )
    identifies = "With 95% confidence, a subset of the target's direct causes, and intervals for all direct effects."
    requires = frozenset({"env", "target"})
    needs_full_rank = True
    default_resamples = 10

    nonlinear: bool = NONLINEAR()
    _most_searched: int | None = None

    def fit(self, study: Study) -> Estimate[Regression]:
        from causalrep.methods.domains.icp.fit import fit

        return fit(study, self.nonlinear, self._most_searched)

    def route(self, estimate: Estimate[Any]) -> ICP:
        """Half of the rows could afford one more predictor, but would then answer another question."""
        return replace(self, _most_searched=len(estimate.details["searched"]))

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Regression:
        from causalrep.methods.domains.icp.model import Regression

        return Regression.restored(arrays, details)


class CDNOD(Method):
    """The graph among measured columns, directed by how their mechanisms change over domains or time.

    `blocks["changing"]` names the columns whose mechanisms change, and `details["changes"]` says how.
    """

    name = "cdnod"
    title = "Causal discovery from changing mechanisms"
    papers = "Huang et al. 2020"
    needs = "Continuous columns, and either each row's domain (--env) or its time (--time)."
    assumes = (
        "No feedback, and no hidden common cause but the domain or time. Mechanisms change independently of one "
        "another. Relations are linear, unless --nonlinear is given."
    )
    identifies = (
        "Which columns' mechanisms change and how, the links among the columns, and the directions that "
        "v-structures and the changes settle."
    )
    accepts = frozenset({"env", "time"})
    most_columns = 50
    needs_full_rank = True

    nonlinear: bool = NONLINEAR()
    knowledge: Knowledge | None = KNOWLEDGE()

    def fit(self, study: Study) -> Estimate[None]:
        from causalrep.methods.domains.cdnod.fit import fit

        return fit(study, self.nonlinear, self.knowledge, self.seed)


METHODS = [ICP, CDNOD]
