import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from models import TWO_TRAITS, fit, sample

from causalrep import Edge, Graph, InputError
from causalrep.cli.plan import plan as command
from causalrep.planning import plan
from causalrep.result import Check, Identifiability

CHAIN = {"graph": "A->B->C", "experiments": ["A", "B", "C"]}


@pytest.fixture(scope="module")
def survey():
    return fit(sample(TWO_TRAITS, 400))


@pytest.fixture
def screen(survey):
    return replace(
        survey,
        graph=Graph(("A", "B", "C"), (), (Edge("A", "B"), Edge("B", "C"))),
        targets={"a": ["A"], "b": ["B"], "c": ["C"], "idle": []},
        options=replace(survey.options, interventions="hard"),
        identifiability=Identifiability("full", "", latents=dict.fromkeys("ABC", "full")),
        checks=(Check("model_fit", "pass", 0.0, "Fits."),),
    )


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_once_every_latent_has_a_soft_experiment_the_step_is_to_make_them_hard():
    found = plan(**CHAIN)
    assert (found.level, found.direct, found.open_if_direct) == ("partial", [], [("A", "B"), ("B", "C")])
    assert [(step.action, step.level) for step in found.steps] == [("make_hard", "full")]
    assert "not detected" in str(found)


def test_once_all_is_identified_the_step_is_to_test_hardness_below_the_root():
    found = plan(**CHAIN, interventions="hard")
    assert (found.level, found.open_arrows) == ("full", [])
    assert [(step.action, step.target, step.tests_hardness) for step in found.steps] == [
        ("repeat", "B", True),
        ("repeat", "C", True),
    ]


def test_a_result_gives_the_graph_the_targets_and_the_kind(screen):
    assert plan(screen).to_json() == plan(**CHAIN, interventions="hard").to_json() | {"model_fits": True}
    assert plan(replace(screen, options=replace(screen.options, interventions=None))).interventions == "soft"


def test_a_lower_claim_of_the_result_wins_until_that_latent_is_targeted_again(screen):
    weak = replace(
        screen, identifiability=Identifiability("partial", "", latents={"A": "full", "B": "full", "C": "none"})
    )
    found = plan(weak)
    assert (found.level, found.latents["C"], found.ancestral) == ("partial", "none", [("A", "B")])
    assert (found.steps[0].target, found.steps[0].level) == ("C", "full")
    assert (plan(weak, experiments=["B"]).level, plan(weak, experiments=["C"]).level) == ("partial", "full")


def test_an_arrow_that_the_result_calls_ancestral_is_not_promoted(screen):
    graph = replace(screen.graph, edges=(Edge("A", "B"), Edge("B", "C", kind="ancestral")))
    assert plan(replace(screen, graph=graph)).open_if_direct == [("B", "C")]


def test_a_misfit_establishes_nothing_whatever_is_added(screen):
    found = plan(replace(screen, checks=(Check("model_fit", "fail", 9.0, "No fit."),)), experiments=["A", "B", "C"])
    assert "full" not in {found.level, *found.latents.values()}
    assert (found.direct, found.ancestral, found.model_fits) == ([], [], False)
    assert "Nothing is established" in str(found) and "Identified" not in str(found)


def test_a_result_without_targets_and_its_export_are_the_same_hypothesis(survey, tmp_path):
    survey.save(tmp_path / "result")
    (tmp_path / "edges.csv").write_text(survey.export("csv"))
    first = survey.graph.latents[0]
    from_folder, from_csv = (
        json.loads(run(*source, "--experiment", first, "--json").stdout)
        for source in ([tmp_path / "result"], ["--graph", tmp_path / "edges.csv"])
    )
    assert set(from_csv["latents"]) == set(survey.graph.latents)
    assert all(from_folder[key] == from_csv[key] for key in ("latents", "open_arrows", "steps"))
    assert plan(survey).level == "none"
    assert "direction is open" in str(plan(survey))


def test_a_path_through_a_column_is_an_arrow():
    graph = Graph(("A", "B"), ("x", "y"), (Edge("A", "x"), Edge("x", "y"), Edge("y", "B")))
    assert plan(graph=graph).open_arrows == [("A", "B")]


@pytest.mark.parametrize("text", ["# a chain\nA -> B\n\nC <- B\n", "\ufefffrom,to\r\nA,B\r\nB,C\r\n"])
def test_a_file_gives_the_plan_of_its_arrows(text, tmp_path):
    (tmp_path / "graph").write_bytes(text.encode())
    assert plan(**CHAIN | {"graph": str(tmp_path / "graph")}) == plan(**CHAIN)


def test_past_the_limit_joint_experiments_are_left_out_and_the_plan_says_so():
    found = plan(
        graph=", ".join(f"L{k}" for k in range(17)), experiments=["L0", "L1,L2", "L1,L2"], interventions="hard"
    )
    assert [name for name, level in found.latents.items() if level != "none"] == ["L0"]
    assert "left out" in found.notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--graph", "A->B, B->A"], "cycle A -> B -> A"),
        (["--graph", "A->A"], "cycle A -> A"),
        (["--graph", "Stat1->B", "--experiment", "stat1"], "Did you mean 'Stat1'"),
        (["--graph", "A->"], "Write arrows as"),
        (["--graph", "A=>B"], "Write arrows as"),
        (["--graph", "A", "--experiment", ","], "Experiment 1 has no target"),
        (["--graph", "absent.csv"], "Cannot read the graph file"),
        (["--graph", ""], "no latent"),
        (["--graph", ",".join(f"L{k}" for k in range(101))], "limit of 100"),
        (["absent"], "Give a folder"),
        ([], "Give a result folder"),
    ],
)
def test_bad_input_gets_a_remedy(arguments, message):
    outcome = run(*arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_an_unknown_kind_of_intervention_is_refused():
    with pytest.raises(InputError, match="soft or hard"):
        plan(**CHAIN, interventions="perfect")
