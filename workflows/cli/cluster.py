"""`submit` and `doctor`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from workflows.cli.options import AsJson, Assignments, Knowledge, Workers
from workflows.cli.output import print_json, stdout_reserved


def submit(
    arguments: Annotated[list[str], Argument(metavar="-- COMMAND...", help="Such as: -- train nrms --data s3://...")],
    address: Annotated[str, Option(metavar="URL", help="The cluster's dashboard, such as http://HEAD:8265.")],
    wait: Annotated[bool, Option(help="Stream its logs and exit with its code, or only print its id.")] = True,
) -> None:
    """Run a copydesk command as a job on a Ray cluster, with this very code."""
    from workflows.cluster.submit import submit

    raise Exit(submit(address, arguments, wait))


def doctor(
    data: Annotated[str | None, Option(metavar="PATH", help="Check that every node can read this.")] = None,
    knowledge: Knowledge = None,
    workers: Workers = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Check the installation, MLflow, the storage and the cluster, as `train` does before it starts."""
    from workflows.config import read_overrides, resolve
    from workflows.doctor import examine

    overrides = read_overrides(None, assignments or [], {"--workers": ("cluster.workers", workers)})
    with stdout_reserved():
        findings = examine(resolve("nrms", "tiny", overrides).cluster, data, knowledge)
    healthy = all(finding.status != "fail" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    else:
        print(*findings, sep="\n")
    raise Exit(0 if healthy else 1)
