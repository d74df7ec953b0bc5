import json

import numpy as np
import pytest
from click.testing import CliRunner
from models import fit
from questionnaires import answers, traits

from causalrep import InputError, plan
from causalrep.cli import main
from causalrep.planning.sample_size import END, OTHER, ROOT, NextStudy, _lead
from causalrep.relate.graph_search import Known, find_graph
from causalrep.relate.order_search import OrderSearch


def test_the_three_variable_rule_is_that_of_the_search():
    rng, drawn = np.random.default_rng(0), []
    known = Known({(END, ROOT): "randomisation", (OTHER, ROOT): "randomisation"})
    for _ in range(60):
        covariance = np.cov(traits(rng, 500, {(0, 1): 0.3, (1, 2): 0.4}, 3).T)
        found = find_graph(OrderSearch(covariance, 500, 7 + known.cost(3)), known, margin=4)
        drawn.append((END, OTHER) in found.reasons)
        assert drawn[-1] == (_lead((END, OTHER), 500, 7, 0.1, covariance) > 4)
    assert 10 < sum(drawn) < 55


def test_weaker_links_and_scales_need_more_people_and_one_too_slight_to_show_has_no_size():
    def rows(link, reliability):
        return NextStudy(dict.fromkeys("ab", reliability), 0.1, 0.0).rows(("a", "b"), link, 0.5, is_trial=True)

    assert rows(0.6, 0.9) < rows(0.6, 0.6) < rows(0.35, 0.6)
    assert rows(0.08, 0.9) is None


def test_a_result_names_the_end_to_move_and_the_plan_gives_the_people(tmp_path):
    rng = np.random.default_rng(0)
    result = fit(answers(rng, traits(rng, 1500, {(0, 1): 0.5, (1, 2): 0.5}, 3)), method="scales")
    (middle,) = result.graph.parents("b1")
    assert sum(f"randomise {middle}," in advice for advice in result.identifiability.to_improve) == 1
    result.save(tmp_path / "fit")
    printed = CliRunner().invoke(main, ["plan", str(tmp_path / "fit"), "--effect", "0.8", "--json"]).stdout
    found = plan(result)
    assert [own.end for own in found.directions] == [middle] * 2
    for own, stronger in zip(found.directions, json.loads(printed)["directions"]):
        assert stronger["trial_rows"] < own.trial_rows and stronger["cause_rows"] == own.cause_rows
        assert f"{own.trial_rows:,} people" in str(found)
    with pytest.raises(InputError, match="--correlation"):
        plan(result, correlation=1)
