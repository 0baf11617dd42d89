"""Starts Ray Serve, or joins the one that a cluster runs, and leaves it as it was found."""

import logging
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import ray.serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from serve.deployment import serve_address
from serve.runtime.ingress import ADMISSION, HAPROXY
from workflows import environment
from workflows.cluster.ports import free_port
from workflows.errors import InputError, RunError
from workflows.terminal import warn

QUIET = {"log_level": "WARNING", "enable_access_log": False}

_EVERYWHERE = "0.0.0.0"
_HAPROXY_FILES = ("CONFIG_FILE_LOC", "SOCKET_PATH", "EXPORTER_SOCKET_PATH", "SERVER_STATE_FILE")


class Ingress(NamedTuple):
    """Where Serve listens, and the environment variables that a gateway needs to be reached from there."""

    host: str
    port: int
    variables: dict[str, str]

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


@contextmanager
def serve_session(host: str, port: int) -> Iterator[Ingress]:
    """Runs Serve at this address for the block. One that is running already keeps its own address."""
    logging.getLogger("ray.serve").disabled = True
    if ray.serve.status().proxies:
        yield _joined(host, port)
        return

    with tempfile.TemporaryDirectory(prefix="cd-", dir="/tmp") as folder:  # A socket's path must be short.
        variables = _variables(host, folder)
        try:
            ray.serve.start(
                http_options={"host": host, "port": port},
                controller_options={"runtime_env": {"env_vars": {"PYTHONWARNINGS": "ignore", **variables}}},
                # On one machine, the controller would advise listening on every address.
                logging_config=QUIET if environment.ray_address() else QUIET | {"log_level": "ERROR"},
            )
        except (RayError, TimeoutError):
            raise RunError("Ray Serve's proxy did not start. The machine may be too busy, so try again.") from None
        try:
            yield Ingress(host, port, variables)
        finally:
            if environment.ray_address() and not ray.serve.status().applications:
                ray.serve.shutdown()


def _joined(host: str, port: int) -> Ingress:
    if not (found := serve_address()):
        warn("Ray Serve is running already, and has no dashboard to say where. It ignores --host and --port.")
    elif found != (host, port):
        warn(f"Ray Serve is running already at {found[0]}:{found[1]}, so it ignores --host and --port.")
    return Ingress(*(found or (host, port)), {})


def _variables(host: str, folder: str) -> dict[str, str]:
    """Chooses HAProxy wherever it can reach the gateways. They listen on `host`, and it calls their node's address."""
    is_local = environment.ray_address() is None
    if host != _EVERYWHERE and not (is_local and host in ("127.0.0.1", "localhost")):
        return {"RAY_SERVE_ENABLE_HA_PROXY": "0", **(ADMISSION if is_local else {})}
    if not is_local:
        return HAPROXY

    # Several servers may share this machine, so each has its own files and ports.
    own = {name: f"{folder}/{name[:4].lower()}" for name in _HAPROXY_FILES}
    own |= {"SERVER_STATE_BASE": folder, "METRICS_PORT": str(free_port()), "STATS_PORT": str(free_port())}
    return {
        **HAPROXY,
        **{f"RAY_SERVE_HAPROXY_{name}": value for name, value in own.items()},
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "1",
    }


@contextmanager
def deployed(application: ray.serve.Application, drains: bool = True) -> Iterator[None]:
    """Runs an application for the block. On a cluster it has a name of its own, so that it replaces no other.

    If it `drains`, the requests in flight are finished. Otherwise it is left to end with its local Ray.
    """
    name = f"copydesk-{secrets.token_hex(4)}" if environment.ray_address() else "copydesk"
    try:
        try:
            ray.serve.run(application, name=name, logging_config=QUIET)
        except RayServeException as error:
            if not (others := ray.serve.status().applications.keys() - {name}):
                raise RunError(f"The models did not start: {error}") from error
            raise InputError(
                f"This cluster already serves {', '.join(sorted(others))}, which was left running. To change a model "
                "there, use `copydesk models promote`. To replace it, stop its command, or run `serve shutdown`."
            ) from None
        except RuntimeError as error:
            raise RunError(f"The models did not start: {error}") from error
        yield
    finally:
        if drains:
            ray.serve.delete(name)
