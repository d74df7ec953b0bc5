"""Generation and unpaired translation across domains."""

from causalrep.methods.declaration import Declaration

TRANSLATE = Declaration(
    name="translate",
    module="translation.method",
    title="Generation and translation across domains, with the fewest changing components",
    papers="Xie et al. 2023",
    needs="Pictures or continuous columns from two or more domains (--env). No row need have a partner in another.",
    assumes="One invertible generator makes the rows of all domains. The domains differ only in a few of its "
    "components, each by a monotone map, and they vary enough.",
    identifies="Which row of one domain goes with which of another, and the invariant latents as a block.",
    requires=frozenset({"env"}),
    accepts=frozenset({"sparsity", "latents", "device"}),
    most_columns=5000,
    is_neural=True,
    takes_pixels=True,
)

METHODS = [TRANSLATE]
