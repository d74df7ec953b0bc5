"""The design chooses the method."""

import numpy as np
import pandas as pd
import pytest
from models import fit

from causalrep import InputError


@pytest.fixture
def sites():
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1, 2], 150)
    cause = 2 * site + rng.normal(size=450)
    y = cause + rng.normal(size=450)
    return pd.DataFrame({"site": site, "cause": cause, "y": y, "effect": y - site + rng.normal(size=450)})


def test_the_device_changes_neither_the_method_nor_the_answer(sites):
    plain, *others = (fit(sites, env="site", target="y", resamples=0, device=name) for name in (None, "cpu", "cuda"))
    assert plain.details["parents"] == ["cause"]
    assert all((other.method, other.graph) == ("icp", plain.graph) for other in others)


def test_latents_do_not_choose_the_method_for_a_target(sites, quick_training):
    with pytest.raises(InputError, match=r"icp cannot use --latents.*imsda.*icarl, invariant-block\."):
        fit(sites, env="site", target="y", latents=2)
    with quick_training(0, 20):
        adapted = fit(sites.assign(y=sites.y.mask(sites.site == 2)), env="site", target="y", latents=2, resamples=0)
    assert (adapted.method, len(adapted.graph.latents)) == ("imsda", 2)
