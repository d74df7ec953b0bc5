"""A connection to a Dask scheduler, for `parallel_map`: what is sent, and what is said when it goes wrong."""

from __future__ import annotations

import hashlib
import io
import logging
import pickle
import platform
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import metadata
from time import monotonic
from typing import Any

from causalrep.errors import InputError, import_extra

# Seconds to wait for the scheduler to answer, and for a first worker that is still starting.
SECONDS_TO_CONNECT = 5
# Seconds to wait once every worker has gone: time for Dask to restart one.
SECONDS_WITHOUT_WORKERS = 30
# Tasks under way for each worker. It bounds the memory that finished outcomes take while they wait their turn.
TASKS_AHEAD = 4
# Their objects travel as pickles, and their arithmetic decides the answer.
SAME_EVERYWHERE = ("causalrep", "numpy", "scipy", "pandas", "scikit-learn")

# A worker runs tasks in threads, but torch's seed, BLAS's thread count and warning filters belong to the process.
_one_task_a_process = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    distributed = import_extra("distributed", "cluster")
    try:
        if not address.strip():
            raise ValueError("Dask would start a cluster of its own")
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False, name="causalrep")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` prints, such as "
            "tcp://HOST:8786, or leave --scheduler out to work on this machine."
        ) from error
    try:
        cluster = Cluster(client, address)
        cluster.check()
        yield cluster
    finally:
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True  # it prints a traceback if it was trying to reconnect
        client.close()
        log.disabled = was_disabled


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self._last_sent: tuple[bytes, Any] = (b"", None)

    def check(self) -> None:
        """Refuse a cluster that has no workers, or that could give another answer than this machine."""
        self._workers(SECONDS_TO_CONNECT)
        # Only functions of the standard library are sent, since these run wherever causalrep is missing too.
        here = platform.python_version_tuple()[:2]
        for worker, there in self.client.run(platform.python_version_tuple, on_error="ignore").items():
            if tuple(there[:2]) != here:
                raise _mismatch(f"The worker {worker}", "Python", ".".join(there[:2]), ".".join(here))
        for package in SAME_EVERYWHERE:
            self.require(package)
        try:
            self.client.run_on_scheduler(metadata.version, "causalrep")  # it unpickles each task
        except ImportError as error:
            raise _mismatch(
                f"The scheduler {self.address}", "causalrep", None, metadata.version("causalrep")
            ) from error

    def require(self, package: str) -> None:
        """Every worker has this machine's release of the package, in any build."""
        here = metadata.version(package).partition("+")[0]
        for worker, there in self.client.run(metadata.version, package, on_error="return").items():
            if isinstance(there, ImportError):
                raise _mismatch(f"The worker {worker}", package, None, here)
            if isinstance(there, str) and there.partition("+")[0] != here:
                raise _mismatch(f"The worker {worker}", package, there, here)

    def is_reached_by(self, client: Any) -> bool:
        return bool(client.scheduler_info()["id"] == self.client.scheduler_info()["id"])

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Within it, whatever Dask computes of its own accord runs here."""
        import dask

        with dask.config.set(scheduler=self.client), self.client.as_current():
            yield

    def map(self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]) -> Iterator[Any]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            workers, common = self._workers(SECONDS_WITHOUT_WORKERS), self._sent_once((function, shared))
            waiting: deque[Any] = deque()
            for number, item in enumerate(items):
                pickled, *futures = _packed(item)
                # Only a preference: left alone, Dask would queue them on the threads of the worker that has `common`.
                place = {} if futures else {"workers": [workers[number % len(workers)]], "allow_other_workers": True}
                waiting.append(self._submit(_perform, common, pickled, *futures, **place))
                if len(waiting) >= TASKS_AHEAD * len(workers):
                    yield self._outcome(waiting.popleft())
            while waiting:
                yield self._outcome(waiting.popleft())
        except KilledWorker as error:
            raise InputError(
                f"Several workers of {self.address} died on the same task, most likely for lack of memory. Raise "
                "their --memory-limit, or use smaller partitions."
            ) from error
        except Exception as error:  # a client that has lost its scheduler raises errors of many types
            if self.client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise InputError(
                f"The Dask scheduler at {self.address} went away during the run. Start it and run again."
            ) from error

    def _sent_once(self, value: Any) -> Any:
        """As a task's argument, which the scheduler keeps: scattered data would be lost with its worker."""
        packed = _packed(value)
        digest = hashlib.sha256(packed[0]).digest()
        if digest != self._last_sent[0] or packed[1:]:  # each round of training shares the same examples
            self._last_sent = digest, self._submit(_held, *packed)
        return self._last_sent[1]

    def _submit(self, function: Callable[..., Any], *arguments: Any, **placing: Any) -> Any:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):  # it advises scattering
            return self.client.submit(function, *arguments, pure=False, **placing)

    def _outcome(self, future: Any) -> Any:
        from distributed import wait

        while not future.done():
            try:
                with self.client.as_current():
                    wait([future], timeout=1)
            except TimeoutError:
                self._workers(SECONDS_WITHOUT_WORKERS)  # Dask itself would wait for ever
        return pickle.loads(future.result())

    def _workers(self, patience: float) -> list[str]:
        deadline = monotonic() + patience
        while not (workers := sorted(self.client.nthreads())):
            try:
                self.client.wait_for_workers(1, timeout=max(deadline - monotonic(), 0.1))
            except TimeoutError as error:
                raise InputError(
                    f"The Dask scheduler at {self.address} has no workers. Start some: dask worker {self.address}"
                ) from error
        return workers


def _mismatch(who: str, package: str, there: str | None, here: str) -> InputError:
    has = f"has {package} {there}" if there else f"lacks {package}"
    return InputError(f"{who} {has}, and this machine has {here}. Install the same there, and restart it.")


def _packed(value: Any) -> tuple[Any, ...]:
    """A pickle, which Dask passes on without searching it for tasks, and then the futures that stood in the value."""
    import cloudpickle
    from distributed import Future

    futures: list[Future] = []

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if not isinstance(part, Future):
                return None
            futures.append(part)
            return len(futures) - 1

    Packer(file := io.BytesIO()).dump(value)
    return file.getvalue(), *futures


def _unpacked(pickled: bytes, *computed: Any) -> Any:
    """The value, with each future's outcome in its place."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return computed[number]

    return Unpacker(io.BytesIO(pickled)).load()


def _held(*packed: Any) -> tuple[Any, ...]:
    return packed


def _perform(common: tuple[Any, ...], *item: Any) -> bytes:
    with _one_task_a_process:
        try:
            function, shared = _unpacked(*common)
            return _packed(function(_unpacked(*item), *shared))[0]
        except (InputError, OSError) as error:
            # A reader has worded it for the user's own machine, where the file is known to exist.
            cause = error.__cause__ if isinstance(error, InputError) else error
            if not isinstance(cause, FileNotFoundError | PermissionError):
                raise
            raise InputError(
                f"A worker on {socket.gethostname()} cannot read {cause.filename or f'a file ({cause})'}. Put the "
                "data where every worker sees them under the same path, or leave --scheduler out."
            ) from error
