"""The `submit` command."""

from typing import Annotated

from typer import Argument, Exit, Option


def submit(
    arguments: Annotated[list[str], Argument(metavar="-- COMMAND...", help="Such as: -- train nrms --data s3://...")],
    address: Annotated[str, Option(metavar="URL", help="The cluster's dashboard, such as http://HEAD:8265.")],
    wait: Annotated[bool, Option(help="Stream its logs and exit with its code, or only print its id.")] = True,
) -> None:
    """Run a copydesk command as a job on a Ray cluster, with this very code."""
    from workflows.cluster.submit import submit

    raise Exit(submit(address, arguments, wait))
