import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import anndata
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from distributed import WorkerPlugin
from models import TWO_TRAITS, fit, sample
from scipy import sparse

import causalrep
from causalrep import InputError, limits
from causalrep.cli import main
from causalrep.core.neural import Training
from causalrep.nn.trainer import Objective, Schedule, held_out_mask, train
from causalrep.parallel import cluster_in_force, parallel_map, using_workers
from causalrep.progress import reporting_to
from causalrep.simulate import Pathway, untreated_cells

RESAMPLES = 10


@pytest.fixture(scope="module", autouse=True)
def everything_streams():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "HELD_BYTES", 100_000)  # less than the table, and more than a half of it
        yield


@pytest.fixture(scope="module")
def table():
    """With an edge at the threshold, whose stability tells one set of halves from another."""
    table = sample(TWO_TRAITS)
    noise = np.random.default_rng(1).normal(size=len(table))
    noise -= table.to_numpy() @ np.linalg.lstsq(table, noise)[0]
    return table.assign(faint=noise + 0.12 * table["a1"])


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "parts"
    folder.mkdir()
    for start in range(0, len(table), 500):
        table[start : start + 500].to_parquet(folder / f"part-{start:04}.parquet", index=False)
    return folder


@pytest.fixture(scope="module")
def local(folder):
    result = fit(folder, resamples=RESAMPLES)
    assert any(0 < edge.stability < 1 for edge in result.graph)
    return result


def assert_same(result, other):
    assert (result.graph, result.stability, result.checks) == (other.graph, other.stability, other.checks)
    pd.testing.assert_frame_equal(result.latents, other.latents, check_exact=True)


@contextmanager
def installed(site, package, version):
    (record := site / f"{package}-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    try:
        yield
    finally:
        shutil.rmtree(record)


def test_a_scheduler_without_workers_is_refused(processes, table, monkeypatch):
    processes.stop_workers()
    monkeypatch.setattr("causalrep.cluster.SECONDS_TO_CONNECT", 1)
    with pytest.raises(InputError, match="has no workers"):
        fit(table, scheduler=processes.address)


def test_a_partitioned_folder_gives_the_local_answer(cluster, folder, local):
    done = {}
    with reporting_to(lambda activity: done.update({activity: cluster.tasks_done()})):
        result = fit(folder, resamples=RESAMPLES, scheduler=cluster.address)
    assert_same(result, local)
    start, fitted, resampled = (
        np.array(list(done[activity].values()))
        for activity in ("Reading the data", "Resampling: 0 of 10", "Resampling: 10 of 10")
    )
    assert (fitted - start).sum() >= 4
    assert (resampled - fitted).sum() == RESAMPLES + 1  # and one that holds the data
    assert (resampled > fitted).all()
    assert (result.options, result.provenance) == (local.options, local.provenance)


def test_rows_in_temporary_files_stay_on_this_machine(cluster, table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    before = cluster.tasks_done()
    assert fit(tmp_path / "table.csv", resamples=2, scheduler=cluster.address).stability["resamples"] == 2
    assert cluster.tasks_done() == before


def test_the_command_stores_no_address_and_closes_its_client(cluster, folder, tmp_path):
    arguments = ["discover", folder, "--out", tmp_path, "--resamples", 2, "--scheduler", cluster.address]
    run = CliRunner().invoke(main, list(map(str, arguments)))
    assert run.exit_code == 0, run.output
    assert causalrep.load(tmp_path).stability["resamples"] == 2
    assert not any(cluster.address.encode() in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
    with using_workers(None, cluster.address):
        client = cluster_in_force().client
    assert (client.status, cluster_in_force()) == ("closed", None)


@pytest.mark.parametrize("kind", ["lazy", "persisted", "joined"])
def test_a_dask_frame_gives_the_local_answer(cluster, table, kind, monkeypatch):
    def marked(part):
        assert os.getpid() != tests or not on_cluster
        return part

    tests, on_cluster = os.getpid(), False
    if kind != "persisted":  # that one stays too large to load for the resamples
        monkeypatch.setattr(limits, "HELD_BYTES", 10**6)
    frame = dd.from_pandas(table, npartitions=3)
    frame = frame.assign(a1=frame["a1"] - frame["a1"].max()) if kind == "joined" else frame
    expected = fit(frame.map_partitions(marked, meta=table), resamples=2)
    on_cluster = True
    frame = frame.map_partitions(marked, meta=table)
    frame = cluster.observer.persist(frame) if kind == "persisted" else frame
    assert_same(fit(frame, resamples=2, scheduler=cluster.address), expected)
    if kind == "persisted":
        assert_same(fit(frame, resamples=2), expected)


def test_restarts_give_the_local_weights_on_workers_with_several_threads(cluster):
    class Noisy(Objective):
        """It draws from torch's generator at every step, so two in one process would disturb each other."""

        def __init__(self, _):
            super().__init__()
            self.mean, self.process = torch.nn.Parameter(torch.randn(1)), None

        def forward(self, x):
            self.process = os.getpid()
            return (x + torch.randn_like(x) - self.mean).square()[:, 0]

    x = np.random.default_rng(0).normal(3, 1, (500, 1)).astype(np.float32)
    job = Noisy, [x], held_out_mask(500, 0), Schedule(steps=450, starts=4, kept=4), Training(jobs=1)
    here, before = train(*job), sum(cluster.tasks_done().values())
    with using_workers(None, cluster.address):
        there = train(*job)
    assert [(run.number, run.history, run.objective.mean.item()) for run in there] == [
        (run.number, run.history, run.objective.mean.item()) for run in here
    ]
    assert {run.objective.process for run in there} <= {worker.pid for worker in cluster.workers}
    assert sum(cluster.tasks_done().values()) - before == 2 * 4 + 1  # two rounds, and the examples sent once


def test_work_inside_a_task_stays_in_its_worker(cluster):
    def processes(_):
        return {os.getpid(), *parallel_map(lambda _: os.getpid(), range(3), jobs=2)}

    with using_workers(None, cluster.address):
        found = list(parallel_map(processes, range(8)))
    assert all(len(each) == 1 for each in found)
    assert set().union(*found) == {worker.pid for worker in cluster.workers}


def test_a_file_that_the_workers_cannot_see_is_named(cluster, folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "only-here")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "absolute", lambda path: path)  # it then leads nowhere from the workers' folder
    with pytest.raises(InputError, match=r"A worker on .* cannot read .*only-here.part-0000\.parquet"):
        fit("only-here", scheduler=cluster.address)


def test_workers_with_other_packages_are_refused(cluster, table, tmp_path, monkeypatch):
    with installed(cluster.site, "causalrep", "0.0.1"), pytest.raises(InputError, match=r"has causalrep 0\.0\.1"):
        fit(table, scheduler=cluster.address)
    with installed(cluster.site, "torch", "1.0"):
        assert fit(table, scheduler=cluster.address).graph.latents
        with pytest.raises(InputError, match=r"has torch 1\.0"):
            fit(table, method="vae", scheduler=cluster.address)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("causalrep.cluster.SAME_EVERYWHERE", ["only_here"])
    with installed(tmp_path, "only_here", "1.0"), pytest.raises(InputError, match="lacks only_here"):
        fit(table, scheduler=cluster.address)


def test_the_answer_survives_a_worker_killed_midway(cluster, folder, local, tmp_path):
    marker = tmp_path / "killed"

    class Killer(WorkerPlugin):
        """Kills the worker that was given the data, as it starts its second resample."""

        name, started = "killer", ()

        def transition(self, key, start, finish, **_):
            if finish == "executing":
                self.started += (key,)
                if len(self.started) == 3 and self.started[0].startswith("_held") and not marker.exists():
                    marker.touch()  # the other worker takes over the data, and must live
                    os.kill(os.getpid(), signal.SIGKILL)

    def arm(activity):
        if activity == "Resampling: 0 of 10":
            cluster.observer.register_plugin(Killer())

    with reporting_to(arm):
        result = fit(folder, resamples=RESAMPLES, scheduler=cluster.address)
    cluster.observer.unregister_worker_plugin("killer")
    assert {worker.poll() for worker in cluster.workers} == {None, -signal.SIGKILL}
    assert_same(result, local)


def test_losing_every_worker_ends_the_run(processes, monkeypatch):
    if not processes.observer.nthreads():
        processes.with_two_workers()
    monkeypatch.setattr("causalrep.cluster.SECONDS_WITHOUT_WORKERS", 0.2)
    with using_workers(None, processes.address), pytest.raises(InputError, match="has no workers"):
        list(parallel_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


def test_a_screen_on_disk_gives_the_same_programmes(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_VALUES", 50_000)
    monkeypatch.setattr(limits, "SLAB_VALUES", 10_000)
    cells = untreated_cells(rng := np.random.default_rng(0), 2000, genes=80)
    counts = Pathway.random(rng, cells, programmes=2, idle=1).plant(rng, cells)[0].rename(index=str)
    obs = counts.pop("guide").to_frame()
    anndata.AnnData(sparse.csr_matrix(counts), obs).write_h5ad(path := tmp_path / "screen.h5ad")
    options = {"env": "guide", "control": "control", "counts": True, "resamples": 2}
    here = fit(path, **options)
    assert (here.method, len(here.graph.latents)) == ("programmes", 2)
    assert_same(fit(path, **options, scheduler=cluster.address), here)
