"""`copydesk submit`: runs a command as a Ray job, with this very code."""

import asyncio
import logging
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from serve.http.key import is_loopback
from workflows.cluster.session import require_listening
from workflows.errors import InputError, RunError
from workflows.installation import PACKAGES, ROOT
from workflows.storage import Location
from workflows.terminal import note, warn

# Only addresses are forwarded. Ray's dashboard shows a job's variables and command, so credentials stay on the cluster.
_FORWARDED = (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_REGISTRY_URI",
    "MLFLOW_EXPERIMENT_NAME",
    "COPYDESK_STORAGE",
    "COPYDESK_DATABASE_URL",
    "AWS_ENDPOINT_URL",
    "AWS_REGION",
)
_HOST = re.compile(r"[\w+]+://(?:[^/]*@)?(\[.*?\]|[^:/?]+)")
_HAS_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@")


def submit(address: str, arguments: Sequence[str], wait: bool) -> int:
    """Submits the command, and returns the job's exit code. Without `wait`, it returns 0 once the job is accepted."""
    variables = forwarded_variables()
    if any(map(_HAS_PASSWORD.search, [*arguments, *variables.values()])):
        raise InputError(
            "A URL in this job holds a password, which Ray would log and show. "
            "Take it out, and set the credentials in the environment of the cluster's nodes."
        )

    for chatty in ("ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    client = _connect(address)
    mark = f"copydesk-result-{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as scratch:
        command = shlex.join(["python", "-m", "workflows", *_ship(arguments, Path(scratch))])
        # A job has one log for both streams, so its stdout is held back and printed after a mark.
        entrypoint = f'result=$({command}); code=$?; printf "{mark}\\n%s\\n" "$result"; exit $code'
        try:
            job = client.submit_job(entrypoint=entrypoint, runtime_env={"working_dir": scratch, "env_vars": variables})
        except (RuntimeError, OSError) as error:
            raise RunError(f"{address} refused the job: {error}") from None

    if not wait:
        print(job)
        return 0
    note(f"Submitted {job}. Ctrl-C stops it.")
    try:
        return _follow(client, job, mark)
    except KeyboardInterrupt:
        client.stop_job(job)
        raise
    except (RuntimeError, OSError, aiohttp.ClientError) as error:
        raise RunError(
            f"Lost touch with {address} ({error}). The job goes on: `ray job logs --follow {job}`."
        ) from None


def forwarded_variables() -> dict[str, str]:
    """Returns the variables that the job gets. An address on loopback would mean another machine on each node."""
    variables = {}
    for name in filter(os.environ.get, _FORWARDED):
        if (host := _HOST.match(os.environ[name])) and is_loopback(host[1].strip("[]")):
            warn(f"{name} names this machine's loopback, so the job uses the cluster's own setting instead.")
        else:
            variables[name] = os.environ[name]
    return variables


def _connect(address: str) -> JobSubmissionClient:
    if not address.startswith(("http://", "https://")):
        raise InputError(f"--address {address} is not a dashboard's URL. Write it like http://HEAD:8265.")
    require_listening(address, "Check --address, and any tunnel to the head.")
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the address that we give.
        os.environ.pop(name, None)
    try:
        client = JobSubmissionClient(address)
        client.list_jobs()
    except (AuthenticationError, RuntimeError, OSError) as error:
        reason = str(error).splitlines()[0]
        raise RunError(f"{address} did not let us in: {reason}\nCheck --address, and set RAY_AUTH_TOKEN.") from None
    return client


def _ship(arguments: Sequence[str], folder: Path) -> list[str]:
    """Fills the job's working folder with the code and any local config file, and returns the arguments to match."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))

    words: list[str] = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--config=") else [argument]
    for at in range(1, len(words)):
        if words[at - 1] == "--config" and "://" not in words[at]:
            Location.parse(words[at]).download(folder / "config.yaml")
            words[at] = "config.yaml"
    return words


def _follow(client: JobSubmissionClient, job: str, mark: str) -> int:
    """Relays a job's log to stderr, prints its result on stdout, and returns its exit code."""

    async def relay() -> None:
        finished = False
        async for text in client.tail_job_logs(job):
            for line in text.splitlines(keepends=True):
                finished = finished or line.strip() == mark
                if not finished and mark not in line:
                    sys.stderr.write(line)

    with suppress(aiohttp.ClientError):  # A proxy may drop the stream, and polling still tells the outcome.
        asyncio.run(relay())
    info = client.get_job_info(job)
    while not info.status.is_terminal():
        time.sleep(2)
        info = client.get_job_info(job)

    _, marked, result = client.get_job_logs(job).rpartition(f"{mark}\n")
    if marked and result.strip():
        print(result.rstrip("\n"))
    if info.status == JobStatus.SUCCEEDED:
        return 0
    if not marked:
        reason = (info.message or "").partition("\n")[0]
        raise RunError(f"The job ended as {info.status}: {reason}")
    return info.driver_exit_code or 1
