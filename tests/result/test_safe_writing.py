"""Writing loses nothing: not the earlier result, the user's files or the run's own input, wherever it stops."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner
from models import TWO_TRAITS, fit, sample

import causalrep
from causalrep import InputError
from causalrep.cli import main
from causalrep.scratch import ScratchFolder

STEPS = ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync")


@pytest.fixture(scope="module")
def old():
    return fit(sample(TWO_TRAITS, 200))


@pytest.fixture(scope="module")
def new():
    """It has no tables, so those of `old` must go."""
    return fit(sample(TWO_TRAITS, seed=1).corr(), n=2000).rename({"L1": "New"})


def contents(folder):
    return {str(file.relative_to(folder)): file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def saved(result, folder, thesis=True):
    result.save(folder)
    if thesis:
        (folder / "thesis.txt").write_text("mine")
    return contents(folder)


def save_with(before_each_step, result, folder):
    def preceded(step):
        return lambda *arguments, **options: before_each_step() or step(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS:
            patch.setattr(os, name, preceded(getattr(os, name)))
        result.save(folder)


def states_during_save(result, disk, copies):
    """What a kill before each step would leave."""
    states, copying = [], []

    def copy():
        if not copying:
            copying.append(True)
            states.append(shutil.copytree(disk, copies / str(len(states))))
            copying.clear()

    save_with(copy, result, disk / "out")
    return states


@pytest.mark.parametrize("is_first", [False, True])
def test_a_kill_at_any_step_leaves_a_whole_result_and_the_next_run_tidies_up(old, new, tmp_path, is_first):
    (disk := tmp_path / "disk").mkdir()
    before = {} if is_first else saved(old, disk / "out")
    after, found = saved(new, tmp_path / "after", thesis=not is_first), []
    for state in states_during_save(new, disk, tmp_path / "copies"):
        unread, out = shutil.copytree(state, f"{state}-unread"), state / "out"
        if out.exists():
            assert CliRunner().invoke(main, ["export", str(out), "--to", "csv"]).exit_code == 0
        found.append({name: file for name, file in contents(out).items() if not name.startswith(".causalrep-")})
        assert found[-1] in (before, after)
        new.save(Path(unread, "out"))
        assert contents(Path(unread)) == contents(disk)
    assert (found[0], found[-1]) == (before, after)


def test_ctrl_c_at_any_step_leaves_a_whole_result(old, new, tmp_path):
    after = saved(new, tmp_path / "after")
    for stop in count():
        before, steps = saved(old, out := tmp_path / str(stop)), count()

        def interrupt(steps=steps, stop=stop):
            if next(steps) == stop:
                raise KeyboardInterrupt

        try:
            save_with(interrupt, new, out)
        except KeyboardInterrupt:
            causalrep.load(out)
            assert {k: file for k, file in contents(out).items() if not k.startswith(".causalrep-")} in (before, after)
        else:
            break
    assert stop > 10


def test_a_file_edited_after_a_kill_is_kept(old, new, tmp_path):
    saved(old, tmp_path / "disk/out")
    states = states_during_save(new, tmp_path / "disk", tmp_path / "copies")
    out = next(state / "out" for state in states if (state / "out/.causalrep-pending").exists())
    (out / "report.html").write_text("my notes")
    with pytest.raises(InputError, match=r"report\.html"):
        causalrep.load(out)
    (out / "report.html").rename(out / "notes.html")
    assert causalrep.load(out).graph == new.graph


def test_the_temporary_files_of_a_killed_run_go_and_those_in_use_stay(old, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    (temporary / "causalrep-scratch-mine").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    in_use = ScratchFolder()
    assert pickle.loads(pickle.dumps(in_use)).folder == in_use.folder
    before = contents(temporary)
    code = "import os, causalrep.scratch as s; held = s.ScratchFolder(); (held.folder / 'rows').touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(temporary)}, check=True)
    assert contents(temporary).keys() > before.keys()
    old.save(tmp_path / "out")
    assert contents(temporary).keys() == before.keys()
    del in_use
    assert list(contents(temporary)) == ["causalrep-scratch-mine"]


@pytest.mark.parametrize("through_a_link", [False, True])
def test_save_never_replaces_the_input(tmp_path, monkeypatch, through_a_link):
    table = sample(TWO_TRAITS, 200)
    fit(table.join(table.add_prefix("by ") + sample(TWO_TRAITS, 200, seed=1).values), latents=2).save(tmp_path / "out")
    (tmp_path / "link.csv").symlink_to(tmp_path / "out/latents.csv")
    monkeypatch.chdir(tmp_path)
    result = fit("link.csv" if through_a_link else "out/latents.csv", method="lingam").rename({})
    monkeypatch.chdir(tmp_path / "out")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="would replace the input"):
        result.save(".")
    assert contents(tmp_path) == before
