"""The `doctor` command."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from workflows.cli.options import AsJson, Assignments, Knowledge, Workers
from workflows.cli.output import print_json, stdout_reserved


def doctor(
    data: Annotated[str | None, Option(metavar="PATH", help="Check that every node can read this.")] = None,
    knowledge: Knowledge = None,
    workers: Workers = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Check the installation, MLflow, the storage and the cluster, as `train` does before it starts."""
    from workflows.commands.doctor import examine
    from workflows.news.spec import NRMS
    from workflows.stages.config import read_overrides

    overrides = read_overrides(None, assignments or [], {"--workers": ("cluster.workers", workers)})
    with stdout_reserved():
        findings = examine(NRMS.resolve("tiny", overrides).cluster, data, knowledge)

    healthy = all(finding.status != "fail" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    else:
        print(*findings, sep="\n")
    raise Exit(0 if healthy else 1)
