"""Known concepts: columns that label the training rows."""

from causalrep.methods.declaration import Declaration

CAUSALVAE = Declaration(
    name="causalvae",
    module="labels.causalvae.method",
    title="Causal variational autoencoder over labelled concepts",
    papers="Yang et al. 2021",
    needs="Pictures or continuous columns, and up to 12 concepts (--labels), all given in at least 100 training rows.",
    assumes=(
        "The data show every concept. The concepts' graph has no cycle, each mechanism has noise of its own, and no "
        "unlabelled variable causes a concept and anything else."
    ),
    identifies=(
        "Each concept, in its label's units; the graph's equivalence class; and the further arrows that nonlinear "
        "mechanisms or non-Gaussian noise direct."
    ),
    requires=frozenset({"labels"}),
    accepts=frozenset({"latents", "knowledge", "device"}),
    most_columns=5000,
    is_neural=True,
)

METHODS = [CAUSALVAE]
