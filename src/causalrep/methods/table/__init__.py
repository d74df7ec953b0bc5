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
)
