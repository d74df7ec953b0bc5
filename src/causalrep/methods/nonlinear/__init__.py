"""Nonlinear independent component analysis: latents that are independent, given a side variable or outright."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from causalrep.core.method import Method
from causalrep.core.neural import NeuralMethod
from causalrep.errors import InputError
from causalrep.methods.prior_method import PriorMethod
from causalrep.settings import setting

if TYPE_CHECKING:
    import numpy as np

    from causalrep.core.estimate import Estimate
    from causalrep.core.model import Model
    from causalrep.nn import Prior, Task
    from causalrep.nn.latents import NamedLatents
    from causalrep.nn.side import Side
    from causalrep.study import Study


class IVAE(PriorMethod["Side"]):
    """The identifiable VAE's model, fitted by the exact likelihood of a flow under a conditional Gaussian prior.

    The estimate has latents without arrows, and its arrays `means` and `spreads` are (domains, latents).
    """

    name = "ivae"
    title = "Identifiable variational autoencoder"
    papers = "Khemakhem et al. 2020"
    needs = "One table of continuous columns, with domains (--env) or a continuous side variable (--aux)."
    assumes = (
        "The columns are an invertible mixture of the latents, perhaps with noise. Given the side variable the "
        "latents are independent, and their means and variances vary enough with it."
    )
    identifies = "Every latent, up to order and an invertible map of each."
    accepts = frozenset({"env", "aux"})
    streams = True

    def read_design(self, study: Study) -> Side:
        if not (study.roles.env or study.roles.aux):
            raise InputError(
                f"The method {self.name} needs exactly one of --env (domains) and --aux (a continuous variable)."
            )
        return super().read_design(study)

    def prior(self, latents: int, design: Side) -> Prior:
        from causalrep.methods.nonlinear.priors import ConditionalGaussian

        return ConditionalGaussian(latents, design)

    def interpret(self, found: NamedLatents, design: Side) -> Estimate[Any]:
        from causalrep.methods.nonlinear.verdict import estimate_given_side

        return estimate_given_side(found, design)


class GCL(IVAE):
    """The model of `IVAE`, fitted by telling each row's side variable from the others' in its batch."""

    name = "gcl"
    title = "Generalised contrastive learning"
    papers = "Hyvärinen et al. 2019"

    def prior(self, latents: int, design: Side) -> Prior:
        from causalrep.methods.nonlinear.priors import Contrast

        return Contrast(latents, design)

    def task(self, design: Side) -> Task:
        # A classifier needs no Jacobian, and gets less from a step than the likelihood does.
        task = super().task(design)
        return replace(task, explained=None, steps=2 * task.steps)


class VAE(NeuralMethod):
    """A β-VAE on the principal axes. It compresses; nothing makes its latents the true ones."""

    name = "vae"
    title = "Autoencoder and β-VAE, as a baseline"
    papers = "Kingma and Welling 2014; Higgins et al. 2017"
    needs = "One table of continuous columns."
    assumes = "Nothing that would single out the latents."
    identifies = "Nothing: any invertible mixture of its latents does as well."
    streams = True

    beta: float = setting(
        1.0, "For vae: the weight of the prior; 0 is a plain autoencoder. Default: 1.", least=0, most=1e6
    )

    def fit(self, study: Study) -> Estimate[Any]:
        from causalrep.methods.nonlinear.vae import fit

        return fit(study, self.training, self.beta)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Model | None:
        from causalrep.methods.nonlinear.vae import Autoencoder

        return Autoencoder.restored(arrays, details)


class SparseICA(NeuralMethod):
    """Of all independent latents, those on which the columns depend most sparsely.

    The estimate's edges, from latents to columns, are the support of its array `jacobian` (columns, latents).
    """

    name = "sparse-ica"
    title = "Nonlinear ICA by structural sparsity"
    papers = "Zheng et al. 2022"
    needs = "One table of continuous columns."
    assumes = (
        "The columns are an invertible mixture of independent latents, which may be Gaussian. "
        "Each latent is the only one that all of its columns share."
    )
    identifies = "Every latent, up to order and an invertible map of each, and the columns that it acts on."
    most_columns = 100

    def fit(self, study: Study) -> Estimate[Any]:
        from causalrep.methods.nonlinear.sparse_ica.method import fit

        return fit(study, self.training)

    def restore(self, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]) -> Model | None:
        from causalrep.nn.representation import Decoded

        return Decoded.restored(arrays, details)


METHODS: list[type[Method]] = [IVAE, GCL, VAE, SparseICA]
