import pytest


@pytest.fixture(autouse=True)
def empty_folder_and_one_core(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers costs more than they save here
