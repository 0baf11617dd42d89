"""Finds and checks the ports of this machine."""

import socket

from workflows import environment
from workflows.errors import InputError


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def require_free(host: str, port: int) -> None:
    """Raises InputError if a local server could not listen at this address."""
    if environment.ray_address():  # The cluster's proxy may already be listening there.
        return
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port or --host.") from None
