import numpy as np
import pytest
from models import fit
from questionnaires import answers, letters, links, rated, responses, traits

from causalrep import InputError, load

ROWS = 4000


def chain(rng, pushed, rows=ROWS):
    """a -> b -> c, which no collider orients, and d apart. `pushed` is added to a."""
    z = rng.normal(size=(rows, 4))
    z[:, 0] += pushed
    for k in (1, 2):
        z[:, k] = 0.5 * z[:, k - 1] + 0.85 * z[:, k]
    return z


CHAIN = {"a -> b", "b -> c"}


def targets(result):
    return {arm: [letters(result)[latent] for latent in hit] for arm, hit in result.targets.items()}


@pytest.mark.parametrize("kind", ["amount", "yes/no", "words", "codes"])
def test_a_cause_of_any_kind_orients_what_lies_below(kind):
    rng = np.random.default_rng(0)
    level, amount = rng.integers(4, size=ROWS), rng.normal(size=ROWS)
    by_level = np.array([-0.8, 0.8, 0.8, -0.8])[level]  # no line
    cause, pushed = {
        "amount": (40 + 9 * amount, 0.7 * amount),
        "yes/no": (np.where(amount > 0, "f", "m"), 0.7 * np.sign(amount)),
        "words": (np.array(["north", "east", "south", "west"])[level], by_level),
        "codes": (level + 1, by_level),
    }[kind]
    table = answers(rng, chain(rng, pushed)).assign(origin=cause)
    result = fit(table, causes="origin")
    assert links(result) == {"origin -> a", *CHAIN}
    assert links(fit(table.drop(columns="origin"))) == {"a -- b", "b -- c"}
    np.testing.assert_allclose(result.apply(table.drop(columns="origin")[:9]).latents, result.latents[:9])


def test_a_measured_outcome_sits_in_the_graph():
    rng = np.random.default_rng(0)
    z = chain(rng, 0.7 * (age := rng.normal(size=ROWS)))
    table = answers(rng, z).assign(age=age, wage=0.4 * z[:, 2] + 0.4 * z[:, 3] + rng.normal(size=ROWS))
    assert links(fit(table, causes="age")) == {"age -> a", "c -> wage", "d -> wage", *CHAIN}


def trial(labels=("none", "A", "B", "A+B")):
    rng = np.random.default_rng(0)
    arm = rng.choice(labels, ROWS)
    z = chain(rng, 1.2 * np.isin(arm, ["A", "A+B"]))
    z[:, 3] -= 0.7 * np.isin(arm, ["B", "A+B"])
    return answers(rng, z).assign(arm=arm)


@pytest.mark.parametrize("labels", [("none", "A", "B"), ("none", "A", "A+B")])
def test_a_trial_gives_its_targets_and_the_arrows_below_them(labels):
    result = fit(trial(labels), env="arm", control="none")
    assert (result.method, targets(result), links(result)) == ("scales", {"A": ["a"], "B": ["d"]}, CHAIN)
    assert not result.biased


def test_treatments_that_always_go_together_are_refused():
    with pytest.raises(InputError, match="A and B cannot be told"):
        fit(trial(("none", "A+B")), env="arm", control="none")


def test_a_column_has_one_role():
    with pytest.raises(InputError, match="one role"):
        fit(trial(), env="arm", control="none", causes="arm")


def countries():
    rng = np.random.default_rng(0)
    country = rng.integers(6, size=ROWS)
    table = responses(rng, chain(rng, np.linspace(-1, 1, 6)[country]))
    table["c2"] += np.array([0.5, -0.5, 0, 0.4, -0.4, 0])[country]
    return rated(table).assign(country=np.array(list("uvwxyz"))[country])


def test_groups_give_the_changing_scale_the_biased_item_and_the_arrows(tmp_path):
    result = fit(countries(), env="country")
    assert ([letters(result)[k] for k in result.blocks["changing"]], result.biased) == (["a"], ["c2"])
    assert links(result) == CHAIN
    result.save(tmp_path)
    assert load(tmp_path).biased == ["c2"]


def test_the_groups_labels_and_the_order_of_rows_do_not_matter():
    table = countries()
    other = table.assign(country=table.country.map(dict(zip("uvwxyz", "fbdace")))).iloc[::-1, ::-1]
    weights = [{str(e): e.weight for e in fit(given, env="country").graph} for given in (table, other)]
    assert weights[0] == pytest.approx(weights[1], abs=2e-3)


def test_columns_that_are_no_items_keep_their_own_default():
    rng = np.random.default_rng(0)
    arm = rng.choice(["none", "A"], 600)
    table = responses(rng, traits(rng, 600, {}, 2) + (arm == "A")[:, None] * [1, 0]).assign(arm=arm)
    assert fit(table, env="arm", control="none").method != "scales"
    assert fit(table, env="arm", control="none", method="scales").targets.keys() == {"A"}
