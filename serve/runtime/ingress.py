"""Sets up the way from the server's port to the gateways: HAProxy, and then each gateway's own port."""

from starlette.middleware import Middleware

from serve.http.app import Service
from serve.http.middleware.admission import Admission
from serve.http.middleware.cors import Cors
from serve.http.middleware.no_delay import NoDelay
from serve.runtime.metrics import Metrics

ADMISSION = {
    # Ray calls `middleware` in each process that has this variable and listens for HTTP.
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}:middleware",
    # uvloop is faster, but accepts new connections so slowly under load that a flood waits unseen in the backlog.
    "RAY_USE_UVLOOP": "0",
}

# Serve's controller and the gateways both need these. The Dockerfile sets them for `serve deploy`.
HAPROXY = {
    "RAY_SERVE_ENABLE_HA_PROXY": "1",
    "RAY_SERVE_HAPROXY_LOG_TARGET": "/dev/null",  # Its log would have paths, which can name readers.
    "RAY_SERVE_HAPROXY_METRICS_ENABLED": "0",
    "RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S": "35",
    "RAY_SERVE_HAPROXY_TUNE_BUFSIZE": "65536",  # This bounds an address with its headers.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
}


_admission = [Middleware(Admission, Metrics())]  # Serve's own proxy keeps this, and leaves the key to the gateway.


def admit_for(service: Service) -> None:
    """Gives this process's admission a gateway's key and metrics. Ray asks for it after the gateway is made."""
    global _admission
    _admission = [
        Middleware(Admission, service.metrics, service.key, service.loopback_only, service.public),
        Middleware(Cors, service.public),  # Ray puts the last one outermost, so a page can read a refusal too.
    ]


def middleware() -> list[Middleware]:
    return [*_admission, Middleware(NoDelay)]
