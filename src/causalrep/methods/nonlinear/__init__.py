"""Nonlinear independent component analysis: latents that are independent, given a side variable or outright."""

# ruff: noqa: C408

from causalrep.methods.declaration import Declaration

_GIVEN_SIDE = dict(
    name="ivae",
    module="nonlinear.ivae",
    title="Identifiable variational autoencoder",
    papers="Khemakhem et al. 2020",
    needs="One table of continuous columns, with domains (--env) or a continuous side variable (--aux).",
    assumes="The columns are an invertible mixture of the latents, perhaps with noise. Given the side variable the "
    "latents are independent, and their means and spreads vary enough with it.",
    identifies="Every latent, up to order and an invertible map of each.",
    accepts=frozenset({"env", "aux", "latents", "device"}),
    most_columns=5000,
    streams=True,
    is_neural=True,
)

IVAE = Declaration(**_GIVEN_SIDE)
GCL = Declaration(
    **_GIVEN_SIDE
    | dict(name="gcl", module="nonlinear.gcl", title="Generalised contrastive learning", papers="Hyvärinen et al. 2019")
)

VAE = Declaration(
    name="vae",
    module="nonlinear.vae",
    title="Autoencoder and β-VAE, as a baseline",
    papers="Kingma and Welling 2014; Higgins et al. 2017",
    needs="One table of continuous columns.",
    assumes="Nothing that would single out the latents.",
    identifies="Nothing: any invertible mixture of its latents does as well.",
    accepts=frozenset({"latents", "beta", "device"}),
    most_columns=5000,
    streams=True,
    is_neural=True,
)

SPARSE_ICA = Declaration(
    name="sparse-ica",
    module="nonlinear.sparse_ica.method",
    title="Nonlinear ICA by structural sparsity",
    papers="Zheng et al. 2022",
    needs="One table of continuous columns.",
    assumes=(
        "The columns are an invertible mixture of independent latents, which may be Gaussian. "
        "Each latent is the only one that all of its columns share."
    ),
    identifies="Every latent, up to order and an invertible map of each, and the columns that it acts on.",
    accepts=frozenset({"latents", "device"}),
    most_columns=100,
    is_neural=True,
)

METHODS = [IVAE, GCL, VAE, SPARSE_ICA]
