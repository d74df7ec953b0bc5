"""Methods for labelled domains, or a time index, over which mechanisms change."""

from causalrep.methods.declaration import Declaration

ICP = Declaration(
    name="icp",
    module="domains.icp.method",
    title="Invariant causal prediction",
    papers="Peters, Bühlmann and Meinshausen 2016; Heinze-Deml et al. 2018",
    needs="Rows from two or more environments, a continuous or binary target, and its possible causes as columns.",
    assumes="No environment acts on the target directly, and no hidden variable affects both it and a predictor. "
    "Its regression on its causes is linear or logistic or, with --nonlinear, smooth.",
    identifies="With 95% confidence, a subset of the target's direct causes, and intervals for all direct effects.",
    requires=frozenset({"env", "target"}),
    accepts=frozenset({"nonlinear"}),
    most_columns=5_000,
    needs_full_rank=True,
    resamples=10,
)

CDNOD = Declaration(
    name="cdnod",
    module="domains.cdnod.method",
    title="Causal discovery from changing mechanisms",
    papers="Huang et al. 2020",
    needs="Continuous columns, and either each row's domain (--env) or its time (--time).",
    assumes="No feedback, and no hidden common cause but the domain or time. Mechanisms change independently of one "
    "another. Relations are linear, unless --nonlinear is given.",
    identifies="Which columns' mechanisms change and how, the links among the columns, and the directions that "
    "v-structures and the changes settle.",
    accepts=frozenset({"env", "time", "nonlinear", "knowledge"}),
    most_columns=50,
    needs_full_rank=True,
)

METHODS = [ICP, CDNOD]
