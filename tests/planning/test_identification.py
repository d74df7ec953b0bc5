"""The statements against a finite-difference Jacobian that shares no code with them."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import null_space

from causalrep.planning import plan
from causalrep.relate.identification import what_is_identified, with_two_solutions

NAMES, CHAIN, STILL = "ABCD", [("A", "B"), ("B", "C")], 1e-5
RANK = {"none": 0, "partial": 1, "full": 2}


class Model:
    """The unmixing, then the control's mechanisms, then each target's. Only the `present` arrows have weight."""

    def __init__(self, free, design, hard, present=None):
        rng, self.size = np.random.default_rng(1), len(NAMES)
        allowed, weighted = (self._mask(arrows) for arrows in (free, free if present is None else present))
        self.rows = [np.array([name in targets for name in NAMES])[:, None] for targets in [NAMES, *design]]
        eye = np.eye(self.size, dtype=bool)
        masks = [np.ones_like(eye), allowed, *(rows & (eye if hard else allowed) for rows in self.rows[1:])]
        self.free = np.array(masks)
        self.point = rng.uniform(0.4, 1, self.free.shape) * rng.choice([-1, 1], self.free.shape) * self.free
        self.point[1:] *= weighted * (1 + eye)
        self.point[0] = np.linalg.qr(self.point[0])[0]
        self.jacobian = self.derivative(self.precisions)

    def _mask(self, arrows):
        return np.array([[tail == head or (tail, head) in arrows for tail in NAMES] for head in NAMES])

    def precisions(self, point):
        noises = [np.where(rows, own, point[1]) @ point[0] for rows, own in zip(self.rows, point[1:])]
        return np.array([noise.T @ noise for noise in noises])

    def derivative(self, function):
        steps = np.eye(self.free.size)[self.free.ravel()].reshape(-1, *self.free.shape) * 1e-5
        return np.transpose([np.ravel(function(self.point + h) - function(self.point - h)) / 2e-5 for h in steps])

    def moves(self, function, holding=()):
        constraints = np.vstack([self.jacobian, *map(self.derivative, holding)])
        return np.abs(self.derivative(function) @ null_space(constraints, 1e-8)).max() > STILL

    def latent(self, name, up_to=()):
        """The row that reads a latent, less its part in the span of itself and `up_to`."""
        outside = null_space(self.point[0][[NAMES.index(other) for other in (name, *up_to)]])
        return lambda point: np.append(point[0][NAMES.index(name)] @ outside, 0)


def noise(name):
    return lambda point: point[1][NAMES.index(name)] @ point[0]


def weight(tail, head):
    i, j = NAMES.index(head), NAMES.index(tail)
    return lambda point: point[1][i, j] * np.linalg.norm(point[0][j])


def random_case(seed, most_targets):
    rng = np.random.default_rng(seed)
    arrows = [pair for pair in combinations(rng.permutation(list(NAMES)).tolist(), 2) if rng.random() < 0.6]
    sizes = rng.integers(1, most_targets + 1, rng.integers(1, 7))
    return arrows, [rng.choice(list(NAMES), size, replace=False).tolist() for size in sizes]


def as_graph(arrows):
    return nx.DiGraph({name: [head for tail, head in arrows if tail == name] for name in NAMES})


def complete_forms(arrows, design, hard):
    """Complete DAGs in each consistent order, as it is and with the untargeted latents first."""
    targeted, orders = set().union(*design), list(map(tuple, nx.all_topological_sorts(as_graph(arrows))))
    orders += [tuple(sorted(order, key=targeted.__contains__)) for order in orders]
    return [Model(set(combinations(order, 2)), design, hard) for order in sorted(set(orders))]


def check_claims(arrows, design, hard, latents):
    forms, dag = complete_forms(arrows, design, hard), as_graph(arrows)
    own = Model(set(nx.transitive_closure(dag).edges), design, hard, arrows)
    for name in (name for name, level in latents.items() if level != "none"):
        assert not own.moves(own.latent(name, nx.ancestors(dag, name) if latents[name] == "partial" else ()))
        assert not any(form.moves(noise(name)) or (hard and form.moves(form.latent(name))) for form in forms)
    return forms


@pytest.mark.parametrize("hard", [True, False])
@pytest.mark.parametrize("most_targets", [1, 3])
@pytest.mark.parametrize("seed", range(20))
def test_identified_latents_are_still_in_the_null_space_and_open_ones_move(seed, most_targets, hard):
    arrows, design = random_case(seed, most_targets)
    found = what_is_identified(NAMES, arrows, design, hard)
    forms = check_claims(arrows, design, hard, found.latents)
    twofold = with_two_solutions(NAMES, arrows, design, hard)
    for name, level in found.latents.items():
        is_left_over = twofold and set(NAMES).difference(*design) == {name}
        if level != "full" and name not in twofold and not is_left_over:
            assert any(form.moves(form.latent(name)) for form in forms)
        if level == "none" and name in set().union(*design):
            assert any(form.moves(noise(name)) or (hard and form.moves(form.latent(name))) for form in forms)


SHARED_CAUSE = ([("A", "B"), ("A", "C"), ("B", "C")], ["B", "B", "C", "D"])
MEDIATOR = ([("A", "B"), ("A", "C"), ("B", "C")], ["A", "C", "D"])


@pytest.mark.parametrize(("arrows", "design"), [SHARED_CAUSE, MEDIATOR, *(random_case(seed, 1) for seed in range(25))])
def test_an_arrow_is_direct_when_no_unidentified_latent_can_take_its_weight(arrows, design):
    found = what_is_identified(NAMES, arrows, design, hard=True)
    full = [name for name in NAMES if found.latents[name] == "full"]
    orders = nx.all_topological_sorts(as_graph(arrows))
    forms = [Model(set(combinations(order, 2)), design, True, arrows) for order in orders]
    for arrow in set(arrows) & set(permutations(full, 2)):
        moves = any(form.moves(weight(*arrow), [form.latent(name) for name in full]) for form in forms)
        assert moves == (arrow not in found.direct)


@pytest.mark.parametrize("hard", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_the_ancestor_pairs_can_be_read_from_the_precisions(seed, hard):
    arrows, design = random_case(seed, 1)
    model, found = Model(arrows, design, hard), what_is_identified(NAMES, arrows, design, hard)
    control, *others = model.precisions(model.point)
    changes = {targets[0]: precision - control for targets, precision in zip(design, others)}
    for tail, head in permutations(changes, 2):
        effect = changes[head] @ np.linalg.solve(control, noise(tail)(model.point))
        assert (np.linalg.norm(effect) > STILL) == ((tail, head) in found.ancestral)


def test_a_lone_hard_experiment_below_an_untargeted_cause_has_a_second_solution():
    model = Model([("A", "B")], ["B"], hard=True)
    control, changed = model.precisions(model.point)
    whiten = np.linalg.inv(model.point[1] @ model.point[0])
    axis = np.linalg.eigh(whiten.T @ changed @ whiten)[1][:, 0]
    mirror = whiten @ (np.eye(4) - 2 * np.outer(axis, axis)) @ np.linalg.inv(whiten)
    other = np.array([model.point[0] @ np.linalg.inv(mirror), *model.point[1:]])
    np.testing.assert_allclose(model.precisions(other), [control, changed], atol=1e-9)
    assert np.linalg.norm(model.latent("B")(other)) > 0.1
    assert not model.moves(model.latent("B"))
    assert with_two_solutions("AB", [("A", "B")], ["B"], True) == ["B"]
    assert what_is_identified("AB", [("A", "B")], ["B"], True).latents == {"A": "none", "B": "partial"}
    assert what_is_identified("AB", [("A", "B")], ["B", "B"], True).level == "full"


def test_latents_that_are_always_targeted_together_have_no_direction():
    found = what_is_identified("ABC", CHAIN, ["AB", "AB", "C"], hard=True)
    assert set(found.latents.values()) == {"full"}
    assert (found.level, found.direct, found.ancestral) == ("partial", {("B", "C")}, {("B", "C")})


@pytest.mark.parametrize("hard", [True, False])
def test_a_second_experiment_on_a_latent_differs_by_rank_one_only_if_hard(hard):
    model = Model(CHAIN, ["B", "B"], hard)
    _, first, second = model.precisions(model.point)
    assert np.linalg.matrix_rank(first - second, 1e-9) == (1 if hard else 2)


@pytest.mark.parametrize("hard", [True, False])
@pytest.mark.parametrize("seed", range(100, 112))
def test_the_recommended_step_gains_what_it_promises(seed, hard):
    arrows, design = random_case(seed, 2)
    design = design[:3]
    before = plan(graph=as_graph(arrows), experiments=design, interventions="hard" if hard else "soft")
    for step in before.steps[:1]:
        then = (design, True) if step.action == "make_hard" else ([*design, [step.target]], hard)
        check_claims(arrows, *then, step.latents)
        after = what_is_identified(NAMES, arrows, *then)
        assert after.latents == before.latents | step.latents
        assert (after.direct, after.ancestral) == ({*before.direct, *step.direct}, {*before.ancestral, *step.ancestral})
        for name in NAMES:
            rival = what_is_identified(NAMES, arrows, [*design, [name]], hard)
            assert sum(map(RANK.get, rival.latents.values())) <= sum(map(RANK.get, after.latents.values()))
    assert before.steps or before.level == "full"


@settings(deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sets(st.sampled_from(NAMES), min_size=1), st.booleans(), st.permutations(NAMES))
def test_a_further_experiment_loses_nothing_and_the_order_of_names_does_not_matter(seed, targets, hard, names):
    arrows, design = random_case(seed, 2)
    before, after = (what_is_identified(NAMES, arrows, each, hard) for each in (design, [*design, targets]))
    assert all(RANK[after.latents[name]] >= RANK[before.latents[name]] for name in NAMES)
    assert before.direct <= after.direct <= after.ancestral >= before.ancestral
    assert what_is_identified(names, arrows[::-1], design[::-1], hard) == before
