"""Predictions that survive a new domain."""

from causalrep.methods.declaration import Declaration

_LABELLED = "Rows from two or more domains (--env), and a binary, multi-class or continuous --target."

IMSDA = Declaration(
    name="imsda",
    module="shift.imsda.method",
    title="Identifiable multi-source domain adaptation",
    papers="Kong et al. 2022",
    needs="Rows from several domains (--env) and, for predictions, a --target that may be empty in some of them.",
    assumes="The columns are an invertible mixture of invariant latents and of changing ones, which each domain moves "
    "by a monotone map of its own. The domains vary enough.",
    identifies="Each changing latent up to an invertible map of itself, and the invariant latents as a block.",
    requires=frozenset({"env"}),
    accepts=frozenset({"target", "latents", "device"}),
    most_columns=5000,
    is_neural=True,
)

ICARL = Declaration(
    name="icarl",
    module="shift.icarl.method",
    title="Invariant causal representation learning",
    papers="Lu et al. 2022",
    needs=_LABELLED,
    assumes="The columns are an invertible mixture of latents whose distribution varies enough with the domain and "
    "the target. No domain changes how the target depends on its direct causes.",
    identifies="The latents that cause the target and those that it causes, and a predictor from the causes alone.",
    requires=frozenset({"env", "target"}),
    accepts=frozenset({"latents", "device"}),
    most_columns=5000,
    is_neural=True,
)

IRM = Declaration(
    name="irm",
    module="shift.irm",
    title="Invariant risk minimisation",
    papers="Arjovsky et al. 2019",
    needs=_LABELLED,
    assumes="Some function of the columns predicts the target in the same way in every domain.",
    identifies="No latents. It gives a predictor that is calibrated in every training domain.",
    requires=frozenset({"env", "target"}),
    accepts=frozenset({"device"}),
    most_columns=5000,
    is_neural=True,
)

POOLED = Declaration(
    name="pooled",
    module="shift.pooled",
    title="Pooled training, as a baseline",
    papers="Vapnik 1991",
    needs=_LABELLED,
    assumes="New rows are like the labelled ones.",
    identifies="Nothing: it uses whatever predicts the target in the labelled rows, cause or not.",
    requires=frozenset({"env", "target"}),
    accepts=frozenset({"device"}),
    most_columns=5000,
    is_neural=True,
)

METHODS = [IMSDA, ICARL, IRM, POOLED]
