"""A terminal's codes in users' text are shown, and never obeyed."""

import unicodedata

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from models import fit

import causalrep
from causalrep import InputError
from causalrep.cli import main
from causalrep.progress import report, reporting_to
from causalrep.simulate import Experiment

CODES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"


def is_harmless(text):
    return all(letter == "\n" or (unicodedata.category(letter) != "Cc" and letter != "\u202e") for letter in text)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = (
        Experiment.random(rng, 2, 4).sample(rng, 300)[0].assign(constant=1, who=[CODES + str(k) for k in range(900)])
    )
    return table.assign(env=CODES + table["env"]).add_prefix(CODES)


DESIGN = {"env": f"{CODES}env", "control": f"{CODES}control", "id": f"{CODES}who", "interventions": "hard"}


def test_no_command_prints_them(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    options = [word for name, value in DESIGN.items() for word in (f"--{name}", value)]
    for code, *command in [
        (0, "discover", "data.csv", "--out", "fit", "--resamples", "0", *options),
        (2, "discover", "data.csv", "--out", "fit", "--env", "absent"),
        (0, "rename", "fit", f"L1={CODES}"),
        (0, "plan", "fit"),
        (0, "apply", "fit", "data.csv", "--out", CODES),
        (2, "whatif", "fit", "data.csv", "--set", "absent=1", "--out", "after"),
        (2, "export", "fit", f"{CODES}.csv", "--to", "csv"),
    ]:
        run = CliRunner().invoke(main, command, color=True)
        assert (run.exit_code, is_harmless(run.output), r"\x1b[2J" in run.output) == (code, True, True), run.output


def test_python_prints_none_and_the_data_keep_them(table):
    result = fit(table, **DESIGN).rename({"L1": CODES})
    after = result.whatif(table, {CODES: 1})
    for shown in (result, result.graph, *result.graph, result.apply(table), after, causalrep.plan(result)):
        assert is_harmless(f"{shown}{shown!r}")
    assert (result.graph.latents[0], after.rows[DESIGN["id"]][0]) == (CODES, f"{CODES}0")


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_errors_and_progress_show_any_text(text):
    heard = []
    with reporting_to(heard.append):
        report(text)
    assert is_harmless(heard[0] + str(InputError(text)))
    assert heard[0] == text or not text.isprintable()
