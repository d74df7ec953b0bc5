"""Methods for a control and interventions whose targets are unknown."""

from causalrep.methods.declaration import Declaration

LCD = Declaration(
    name="lcd",
    module="interventions.lcd.method",
    title="Linear causal disentanglement",
    papers="Squires et al. 2023; Ahuja et al. 2023",
    needs="Rows from a control and from interventions, labelled in one column. Continuous columns, or counts.",
    assumes="The columns are a linear mixture of the latents (for counts, their log rates are), perhaps with noise. "
    "The latents have linear relations without feedback.",
    identifies="With an intervention on each latent: the ancestor relations if they are soft; every latent and "
    "arrow if they are hard. Also which environment hits which latent.",
    requires=frozenset({"env", "control"}),
    accepts=frozenset({"interventions", "counts", "latents", "covariates"}),
    streams=True,
    most_columns=10_000,
)

LSCALE = Declaration(
    name="lscale",
    module="interventions.lscale.method",
    title="Score-based learning under a linear mixing",
    papers="Varıcı et al. 2024",
    needs="Rows from a control and from interventions, labelled in one column; a thousand or more of each. "
    "Continuous columns. Hard interventions need the extra `neural`.",
    assumes="The columns are a linear mixture of the latents, with little noise. The latents have any relations "
    "without feedback. Each intervention hits one latent.",
    identifies="With an intervention on each latent: the ancestor relations if they are soft; every latent and "
    "arrow if they are hard. Also which environment hits which latent.",
    requires=frozenset({"env", "control"}),
    accepts=frozenset({"interventions", "latents", "covariates"}),
    most_columns=10_000,
    resamples=6,
)

GSCALE = Declaration(
    name="gscale",
    module="interventions.gscale.method",
    title="Score-based learning under any mixing",
    papers="Varıcı et al. 2024; Buchholz et al. 2023",
    needs="Rows from a control and from hard interventions, labelled in one column. Continuous columns.",
    assumes="The columns are an invertible mixture of the latents. Each intervention cuts one latent loose from its "
    "causes. With only one a latent, the mechanisms are linear and Gaussian.",
    identifies="With two hard interventions on each latent: every latent up to an invertible map, every arrow, and "
    "which environment hits which latent.",
    requires=frozenset({"env", "control"}),
    accepts=frozenset({"interventions", "latents", "device"}),
    most_columns=5000,
    is_neural=True,
)

DVAE = Declaration(
    name="dvae",
    module="interventions.dvae.method",
    title="Discrepancy variational autoencoder",
    papers="Zhang et al. 2023",
    needs="Rows from a control and from perturbations, labelled in one column; A+B labels a combination. "
    "Continuous columns, or counts.",
    assumes="The columns are a smooth mixture of the latents, with noise; the guarantee is for a polynomial. Each "
    "perturbation shifts, rescales or rewires one latent, and does the same in any combination.",
    identifies="Which perturbation hits which latent, each latent up to mixing with its ancestors, the ancestor "
    "relations that a perturbation changes, and the effect of combinations that were never run.",
    requires=frozenset({"env", "control"}),
    accepts=frozenset({"interventions", "counts", "latents", "covariates", "device"}),
    most_columns=10_000,
    is_neural=True,
)

METHODS = [LCD, LSCALE, GSCALE, DVAE]
