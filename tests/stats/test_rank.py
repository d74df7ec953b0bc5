import numpy as np
import pytest
from models import graph
from scipy.stats import binomtest

from causalrep.options import Options
from causalrep.simulate import LinearModel, as_items
from causalrep.stats import correlate, rank_test
from causalrep.stats.rank import against_the_rest
from causalrep.study import read_study

TRUE = graph("H1 > a1 a2 a3 H2", "H2 > b1 b2 b3", "b1 > c")


def draw(rng, items, rows=800):
    table = LinearModel.random(rng, TRUE).sample(rng, rows)
    table = as_items(rng, table, skipped=0.03) if items else table
    return correlate(read_study(table, Options()))


@pytest.mark.parametrize("items", [False, True], ids=["continuous", "five-point"])
def test_true_ranks_are_rejected_at_the_nominal_rate(items):
    rng = np.random.default_rng(0)
    nulls = [
        (["a1", "a2"], ["a3", "b1", "b2"]),
        (["a1", "a2", "a3"], ["b1", "b2", "b3"]),
        (["c", "b1"], ["b2", "b3", "b1"]),
    ]
    draws = [draw(rng, items) for _ in range(400)]
    for left, right in nulls:
        rejected = sum(rank_test(data, left, right, 1).p_value < 0.05 for data in draws)
        assert binomtest(rejected, len(draws), 0.05).pvalue > 0.005, (left, rejected)


@pytest.mark.parametrize("items", [False, True])
def test_a_false_rank_is_rejected(items):
    assert rank_test(draw(np.random.default_rng(1), items), ["a1", "b1"], ["a2", "b2"], 1).p_value < 0.01


def test_the_batched_test_equals_the_plain_one():
    data = draw(np.random.default_rng(2), False)
    batched = against_the_rest(data.covariance, np.linalg.inv(data.covariance), data.rows, np.array([[0, 1, 2]]), 1)
    assert batched[0] == pytest.approx(rank_test(data, data.names[:3], data.names[3:], 1).p_value)
