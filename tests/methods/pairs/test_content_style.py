import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linear_codec import coded_study, patterned

import causalrep
from causalrep.estimators import ContentStyle
from causalrep.methods.pairs.content_style import check_split, content_size
from causalrep.simulate import as_pairs, random_mixing, two_views


def fitted(rng, z, quick_training, **options):
    table = as_pairs(rng, z, random_mixing(rng, z.shape[2], layers=1))
    with quick_training(0.25):
        return ContentStyle(jobs=1, **options).fit(table.drop(columns="pair"), pair=table["pair"]).result_


def explained(source, target):
    source = np.column_stack([source, np.ones(len(source))])
    return 1 - (target - source @ np.linalg.lstsq(source, target)[0]).var(0) / target.var(0)


def test_it_isolates_content_on_which_style_depends(quick_training):
    rng = np.random.default_rng(0)
    z = two_views(rng, 2500, 2, 1, dependence=2.0)
    result = fitted(rng, z, quick_training, resamples=1)
    assert result.blocks == {"content": ["L1", "L2"], "style": ["L3"]}
    assert result.identifiability.latents == {"L1": "partial", "L2": "partial", "L3": "none"}
    assert result.identifiability.level == "partial"
    assert {check.status for check in result.checks} == {"pass", "untestable"}
    assert result.check("restarts").statistic > 0.95
    content = result.latents[result.blocks["content"]].to_numpy()[1::2]
    assert explained(content, z[:, 1, :2]).min() > 0.95
    assert explained(content, z[:, 1, 2] - z[:, 0, 2]) < 0.01


def test_related_views_in_which_everything_moves_have_no_content(quick_training):
    rng = np.random.default_rng(0)
    result = fitted(rng, two_views(rng, 1500, 0, 2), quick_training)
    assert (result.check("pairing").status, result.check("invariance").status) == ("pass", "fail")
    assert (result.blocks["content"], result.identifiability.level) == ([], "none")


@given(st.lists(st.floats(0, 0.05), min_size=1, max_size=6), st.lists(st.floats(0.3, 1.1), max_size=6))
def test_the_size_is_the_number_of_still_latents(still, moving):
    assert content_size(np.array([*moving, *still])) == len(still)


@pytest.mark.parametrize(
    ("moved", "statuses"),
    [([0.03, 0.6], ["pass", "pass"]), ([0.3, 0.42, 0.55, 0.75], ["warn", "fail"]), ([0.03, 0.04], ["pass", "warn"])],
)
def test_a_blurred_split_is_flagged(moved, statuses):
    assert [check.status for check in check_split(np.array(moved), content_size(np.array(moved)))] == statuses


def test_from_rich_pictures_it_keeps_the_pattern_and_drops_the_tint(quick_training):
    rng = np.random.default_rng(0)
    z, tint = rng.normal(size=(1500, 9)).repeat(2, axis=0), rng.uniform(0.2, 0.8, (3000, 1))
    intensities = patterned(rng, z) * np.hstack([tint, 0 * tint, 1 - tint])[:, None, None]
    study = coded_study(intensities, 19, {"pair": np.arange(3000) // 2}, pair="pair")
    with quick_training(0.1):
        result = causalrep.discover(study, pair="pair", method="content-style", latents=12, resamples=0, jobs=1)
    assert result.method == "content-swap"
    np.testing.assert_allclose(result.model.transform(study), result.latents, atol=1e-3)
    content, style = (result.latents[result.blocks[block]].to_numpy() for block in ("content", "style"))
    assert explained(content, z).mean() > 0.9
    assert explained(content, tint) < 0.02 < 0.9 < explained(style, tint)
    swaps = result.arrays["sheet.swaps"].astype(float)
    redness = swaps[..., 0].sum((2, 3)) / swaps.sum((2, 3, 4)).clip(1)
    assert np.abs(redness[1:, 1:] - redness[0, 1:]).mean() < 0.05
