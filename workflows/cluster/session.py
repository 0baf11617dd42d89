"""Joins the user's Ray cluster, or runs a local one that calls nothing outside and leaves nothing behind."""

import logging
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import ray
from ray.exceptions import AuthenticationError

from serve.cluster.cores import cores
from workflows import environment
from workflows.errors import InputError, RunError
from workflows.terminal import note

_TRIES = 2
_PORTS = {"": 6379, "http": 80, "https": 443}
_OBJECT_STORE_BYTES = 512 * 2**20  # Data travels as Parquet files, and not through Ray's memory.


@contextmanager
def ray_session(min_cpus: int = 1, show_logs: bool = False) -> Iterator[None]:
    """Joins or starts Ray for the block. A session inside another one shares its Ray.

    With `show_logs`, what the workers print is passed on.
    """
    if ray.is_initialized():
        yield
    elif address := environment.ray_address():
        with _joined(address, show_logs):
            yield
    else:
        with _local(min_cpus, show_logs):
            yield


def require_listening(url: str, remedy: str) -> None:
    """Raises RunError, ending with the remedy, unless something accepts connections at the URL."""
    try:
        parts = urlsplit(url)
        socket.create_connection((parts.hostname, parts.port or _PORTS[parts.scheme]), timeout=10).close()
    except (OSError, ValueError) as error:
        raise RunError(f"Nothing answers at {url.removeprefix('//')}: {error}. {remedy}") from None


@contextmanager
def _joined(address: str, show_logs: bool) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, which is for use from outside a cluster. Run `copydesk submit --address "
            "http://HEAD:8265 -- ...`, or, on one of its nodes, set RAY_ADDRESS to HEAD:6379 or auto."
        )
    if address != "auto":  # Ray would go on trying for many minutes.
        require_listening(f"//{address}", "Fix RAY_ADDRESS, or unset it to run locally.")
    try:
        with _muted():
            ray.init(address, log_to_driver=show_logs, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, AuthenticationError) as error:
        raise RunError(f"Cannot join Ray at {address}: {error}\nFix RAY_ADDRESS, or unset it to run locally.") from None
    try:
        stop_on_sigterm()
        yield
    finally:
        ray.shutdown()


@contextmanager
def _local(min_cpus: int, show_logs: bool) -> Iterator[None]:
    note("Starting a local Ray.")
    # This is not under COPYDESK_HOME, since Ray puts sockets here and their paths may have only about 100 characters.
    scratch = Path(tempfile.mkdtemp(prefix="cd-", dir=None if len(tempfile.gettempdir()) < 20 else "/tmp"))
    others = set(psutil.Process().children(recursive=True))
    try:
        with private_home(scratch / "home"):
            for tries_left in reversed(range(_TRIES)):
                try:
                    _start(scratch, min_cpus, show_logs)
                    break
                except Exception as error:  # Ray raises many kinds, the plain Exception among them.
                    _stop(others)
                    if not tries_left:
                        raise RunError(
                            f"Ray did not start in {_TRIES} tries: {' '.join(str(error).split())[:200]} The machine "
                            f"may be too busy. Ray's logs are in {environment.home() / 'ray-logs'}."
                        ) from None
                    note("Ray did not start. Trying again.")
        stop_on_sigterm()
        yield
    finally:
        with _uninterrupted():
            _stop(others)
            _keep_logs(scratch / "session_latest" / "logs")
            shutil.rmtree(scratch, ignore_errors=True)


def _start(scratch: Path, min_cpus: int, show_logs: bool) -> None:
    with _muted():
        ray.init(
            "local",
            num_cpus=min_cpus if min_cpus > cores() else None,
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            _temp_dir=str(scratch),
            log_to_driver=show_logs,
            logging_level=logging.ERROR,
        )


@contextmanager
def private_home(folder: Path) -> Iterator[None]:
    """Gives processes started in this block a HOME that has `ray_bootstrap_config.yaml`.

    Only that file stops a Ray head from probing cloud metadata addresses. The rest of the folder links
    to the real home, so credentials and caches stay reachable and nothing is written there.
    """
    folder.mkdir()
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    with suppress(OSError, RuntimeError):  # A service account may have no home.
        for entry in Path.home().iterdir():
            if entry.name not in ("ray_bootstrap_config.yaml", ".ray"):  # Ray keeps this run's token in .ray.
                (folder / entry.name).symlink_to(entry)

    real = os.environ.get("HOME")
    os.environ["HOME"] = str(folder)
    try:
        yield
    finally:
        if real is None:
            del os.environ["HOME"]
        else:
            os.environ["HOME"] = real


@contextmanager
def _muted() -> Iterator[None]:
    """Silences stdout and stderr, since Ray's C++ core greets on both as it starts and would spoil `--json`."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with Path(os.devnull).open("w") as nowhere:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def stop_on_sigterm() -> None:
    """Makes SIGTERM unwind as Ctrl-C does, so that every clean-up runs. Ray's own handler exits at once."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignores Ctrl-C and SIGTERM within the block."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _stop(others: set[psutil.Process]) -> None:
    """Ends every child but the others. `ray.shutdown` does not wait for workers, which would outlive us a little."""
    processes = set(psutil.Process().children(recursive=True)) - others
    ray.shutdown()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(list(processes), timeout=1)


def _keep_logs(logs: Path) -> None:
    with suppress(OSError):
        kept = environment.home() / "ray-logs"
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(logs, kept)
