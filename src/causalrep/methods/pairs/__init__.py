"""Paired rows: one unit before and after an intervention, or two views of it."""

from causalrep.methods.declaration import Declaration

ILCM = Declaration(
    name="ilcm",
    module="pairs.ilcm.method",
    title="Latent causal model from pairs before and after an intervention",
    papers="Brehmer et al. 2022",
    needs="Continuous columns, and pairs of rows that share an id (--pair). The earlier row is before.",
    assumes=(
        "The columns are an invertible mixture of the latents. Within a pair at most one latent is set at random, "
        "whatever its causes, and all others keep their mechanisms and their noise."
    ),
    identifies="Each latent that some pairs intervene on, up to an invertible map; the graph; and each pair's target.",
    requires=frozenset({"pair"}),
    accepts=frozenset({"latents", "device"}),
    most_columns=5000,
    is_neural=True,
    model_version=2,
)

CONTENT_STYLE = Declaration(
    name="content-style",
    module="pairs.content_style",
    title="Content and style from two views",
    papers="von Kügelgen et al. 2021",
    needs="Continuous columns, and pairs of rows that share an id (--pair): two views of one thing.",
    assumes=(
        "The columns are an invertible mixture of content, which both views share, and style, all of which "
        "changes in some pairs. Style may depend on content."
    ),
    identifies="The content and its size, as a block: up to an invertible map of the whole.",
    requires=frozenset({"pair"}),
    accepts=frozenset({"latents", "device"}),
    most_columns=5000,
    is_neural=True,
)

METHODS = [ILCM, CONTENT_STYLE]
