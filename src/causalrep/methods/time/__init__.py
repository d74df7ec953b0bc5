"""Methods for time series: latent processes that act on each other with a lag."""

from causalrep.methods.declaration import Declaration

_NEEDS = (
    "Continuous columns at regular times (--time), in one series or several (--series), perhaps in regimes (--env)."
)
_SHARED = "The columns are an invertible mixture of the latents, which are independent given their past. "
_IDENTIFIES = "Every latent, up to order and an invertible map of each, and the lagged arrows among them"
_ACCEPTS = frozenset({"series", "env", "max_lag", "latents", "device"})

TDRL = Declaration(
    name="tdrl",
    module="time.tdrl",
    title="Temporally disentangled representation learning",
    papers="Yao, Chen and Zhang 2022",
    needs=_NEEDS,
    assumes=_SHARED + "Their noises are not Gaussian, or have spreads that vary with the past or the regime.",
    identifies=_IDENTIFIES + "; with --env, whose dynamics change.",
    requires=frozenset({"time"}),
    accepts=_ACCEPTS,
    most_columns=5000,
    is_neural=True,
)

LEAP = Declaration(
    name="leap",
    module="time.leap",
    title="Latent temporally causal processes",
    papers="Yao, Sun, Ho, Sun and Zhang 2022",
    needs=_NEEDS,
    assumes=_SHARED + "With --env, the regimes change the noises and not the dynamics. Without it, the dynamics are "
    "linear and the noises are not Gaussian.",
    identifies=_IDENTIFIES + ".",
    requires=frozenset({"time"}),
    accepts=_ACCEPTS,
    most_columns=5000,
    is_neural=True,
)

METHODS = [TDRL, LEAP]
