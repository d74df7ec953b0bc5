"""The nonlinear designs' scenarios: that their truths fit their data, and that what they call unrevealable is."""

import numpy as np
import pytest

from causalrep.choice import choose_method
from causalrep.simulate.scenarios import SCENARIOS, concepts, pairs, processes, screens, sources
from causalrep.simulate.scenarios.measuring import Measuring
from causalrep.stats.local_correlation import local_correlations
from causalrep.stats.variability import by_group


@pytest.mark.parametrize("module", [concepts, pairs, processes, screens, sources])
def test_each_has_a_truth_for_every_row_and_options_that_its_methods_take(module):
    for scenario in module.SCENARIOS:
        data, options, truth = scenario.draw(0, 40)
        assert len(truth.latents) == len(data) and np.isfinite(data.filter(like="x")).all().all()
        assert all(choose_method(options | {"method": name}).name == name for name in scenario.methods)


@pytest.mark.parametrize(("name", "is_absorbed"), [("fixed-arrow", True), ("changing-arrow", False)])
def test_only_a_fixed_arrow_passes_for_mixing(name, is_absorbed):
    data, _, truth = SCENARIOS[f"domains-{name}"].draw(0)
    z, domain = truth.latents.to_numpy()[:, :2], data["env"].to_numpy()
    slope = np.polyfit(*(z - by_group(z, domain).means[domain]).T, 1)[0]
    left = local_correlations(by_group(z @ [[1, -slope], [0, 1]], domain).noises, domain).max()
    assert (left < 0.001) == is_absorbed


def test_a_fold_gives_two_rows_one_measurement():
    line = np.linspace(-1, 1, 101)[:, None]
    x = Measuring(is_folded=True)(np.random.default_rng(0), line)
    assert len(np.unique(x.round(9))) == 66
