"""Methods for one table from one population."""

from causalrep.methods.declaration import Declaration

RLCD = Declaration(
    name="rlcd",
    module="table.rlcd.method",
    title="Rank-based latent causal discovery",
    papers="Huang et al. 2022; Dong et al. 2024",
    needs="One table of continuous, ordinal or binary columns, or a covariance matrix with its number of rows.",
    assumes="Linear relations without feedback. Each set of k latents has k + 1 pure children and k + 1 further "
    "neighbours.",
    identifies="The latents and the Markov equivalence class of the graph. Latents that share all their children "
    "form a block, identified up to rotation.",
    accepts=frozenset({"covariates", "n", "latents", "knowledge"}),
    most_columns=500,
    needs_full_rank=True,
    streams=True,
    starts_from_pairs=True,
)

GIN = Declaration(
    name="gin",
    module="table.gin.method",
    title="Generalised independent noise",
    papers="Xie et al. 2020; Cai et al. 2019",
    needs="One table of continuous columns.",
    assumes="Linear relations without feedback, and non-Gaussian noise. Columns cause nothing, and each set of "
    "k latents has 2k pure children.",
    identifies="The latents, their causal order and every arrow among them. Latents that share all their children "
    "form a block, identified up to rotation.",
    accepts=frozenset({"covariates", "latents", "knowledge"}),
    most_columns=500,
    needs_full_rank=True,
    starts_from_pairs=True,
)

LINGAM = Declaration(
    name="lingam",
    module="table.lingam.method",
    title="Linear non-Gaussian acyclic model",
    papers="Shimizu et al. 2006, 2011",
    needs="One table of continuous columns.",
    assumes="Linear relations without feedback, non-Gaussian noise, and no hidden common cause.",
    identifies="Every arrow among the columns.",
    accepts=frozenset({"covariates", "knowledge"}),
    most_columns=200,
    needs_full_rank=True,
    starts_from_pairs=True,
)

METHODS = [RLCD, GIN, LINGAM]
