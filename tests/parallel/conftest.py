"""A real `dask scheduler` with two `dask worker` processes, on loopback."""

import json
import os
import subprocess
import sys
import time

import pytest
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Processes:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.site = folder / "site"  # first on the workers' path, and not on the tests'
        self.site.mkdir()
        contact = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", contact)
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert self.scheduler.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        self.address = json.loads(contact.read_text())["address"]
        self.observer = Client(self.address, set_as_default=False)

    def start(self, *arguments):
        path = os.pathsep.join(filter(None, [str(self.site), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
            return subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=self.folder)

    def with_two_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--nthreads", 3, "--no-nanny", "--memory-limit", 0, "--local-directory", self.folder]
        self.workers += [self.start("worker", self.address, *options) for _ in range(2 - len(self.workers))]
        self.observer.wait_for_workers(2, timeout=120)
        return self

    def tasks_done(self):
        return self.observer.run(lambda dask_worker: dask_worker.state.executed_count)

    def stop_workers(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        while self.observer.nthreads():
            time.sleep(0.05)


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    started = Processes(tmp_path_factory.mktemp("dask"))
    yield started
    started.observer.close()
    for process in (*started.workers, started.scheduler):
        process.kill()
        process.wait()


@pytest.fixture
def cluster(processes):
    return processes.with_two_workers()
