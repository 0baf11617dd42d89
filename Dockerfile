# The image of every node, for ray_cluster.yaml, deploy/kuberay.yaml and deploy/compose.yaml.
# PyPI's torch brings CUDA 13 with it, so a GPU host needs only a driver, of version 580 or later.
FROM python:3.11-slim-bookworm

# `ray up` sets nodes up with ssh and rsync, and KubeRay probes them with wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray \
    && install --directory --owner ray /home/ray/.ray /data

RUN --mount=target=/source,rw pip install --no-cache-dir --constraint /source/constraints.txt /source

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled

# With these, `serve deploy` puts HAProxy before the gateways. serve/runtime/ingress.py explains them.
ENV RAY_SERVE_ENABLE_HA_PROXY=1 \
    RAY_SERVE_HAPROXY_LOG_TARGET=/dev/null \
    RAY_SERVE_HAPROXY_METRICS_ENABLED=0 \
    RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S=35 \
    RAY_SERVE_HAPROXY_TUNE_BUFSIZE=65536 \
    RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD=0 \
    RAY_SERVE_FREEZE_GC_ON_STARTUP=1

USER 1000
WORKDIR /home/ray
CMD ["copydesk", "--help"]
