"""The `check` and `init` commands."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from workflows.cli.options import AsJson, Assignments, ConfigFile, Knowledge, Preset, Valid, Which, reads_files
from workflows.cli.output import print_json, stdout_reserved
from workflows.errors import BAD_INPUT, InputError
from workflows.files.options import ReadOptions
from workflows.stages.findings import messages, stop_at_failures

if TYPE_CHECKING:
    from workflows.files.context import ReadContext

_SHOWN_CHARACTERS = 100


@reads_files
def check(
    kind: Annotated[Literal["nrms", "kobe", "knowledge"], Argument(help="What the data is for.")],
    path: Annotated[str, Argument(metavar="PATH", help="A file, a folder, a glob or a stem.")],
    valid: Valid = None,
    knowledge: Knowledge = None,
    preset: Preset = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Report everything that is wrong with some data, in one pass."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.check import check_data, check_knowledge
    from workflows.stages.config import read_overrides, take_outer_settings

    overrides, preset, read = take_outer_settings(read_overrides(config, assignments or [], {}), preset, read)
    if (knowledge and kind != "kobe") or (valid and kind == "knowledge"):
        raise InputError(f"`check {kind}` takes no {'--knowledge' if knowledge else '--valid'}. Leave it out.")

    with parallel_reading(read) as context:
        try:
            with stdout_reserved():
                if kind == "knowledge":
                    checked = check_knowledge(path, context)
                else:
                    paths = [path, valid] if valid else [path]
                    checked = check_data(kind, paths, knowledge, preset, overrides, context)
        except BAD_INPUT as error:
            if as_json:
                refusal = {"rows": 0, "fingerprint": None, "errors": [str(error)], "warnings": context.all_warnings()}
                print_json(refusal | {"checks": []} | _understood(context, is_log=kind == "nrms"))
            raise

    errors = messages(checked.findings, "fail")
    warnings = messages(checked.findings, "warn")
    understood = _understood(context, is_log=kind == "nrms")
    if as_json:
        facts = {"rows": checked.rows, "fingerprint": checked.fingerprint, "errors": errors, "warnings": warnings}
        checks = list(map(asdict, checked.findings))
        print_json(facts | {"bad_rows": context.rejects.count, "checks": checks} | understood)
    else:
        samples = (f"Read as: {json.dumps(_shortened(each), ensure_ascii=False)}" for each in understood["sample"])
        print(*samples, *checked.findings, f"Fingerprint: {checked.fingerprint}", sep="\n")
    raise Exit(1 if errors else 0)


def _understood(context: "ReadContext", is_log: bool) -> dict[str, Any]:
    found = asdict(context.understood) if is_log else {"sample": context.understood.sample}
    return found | {"notes": context.notes}


def _shortened(row: dict[str, Any]) -> dict[str, Any]:
    is_long = {name for name, value in row.items() if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS}
    return row | {name: f"{row[name][:_SHOWN_CHARACTERS]}…" for name in is_long}


@reads_files
def init(
    kind: Which,
    path: Annotated[str | None, Argument(metavar="PATH", help="The data, as for `check`.")] = None,
    data: Annotated[str | None, Option(metavar="PATH", help="The same, as for `train`.")] = None,
    preset: Preset = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="The file to write. Default: nrms.yaml or kobe.yaml.")
    ] = None,
    *,
    read: ReadOptions,
) -> None:
    """Write a commented config for some data."""
    from workflows.cluster.executor import parallel_reading
    from workflows.commands.check import check_data
    from workflows.commands.init import starter_config
    from workflows.storage import Location

    if bool(path) == bool(data):
        raise InputError(f"Give the data once: `copydesk init {kind} --data PATH`.")
    output = output or Path(f"{kind}.yaml")
    if output.exists():
        raise InputError(f"{output} already exists. Give another --output, or remove it.")

    with stdout_reserved(), parallel_reading(read) as context:
        checked = check_data(kind, [str(path or data)], knowledge=None, preset=preset, overrides=[], context=context)
    context.rejects.settle()
    stop_at_failures(checked.findings)

    Location.parse(output).write(starter_config(kind, checked, context).encode())
    print(f"Wrote {output}. Train with: copydesk train {kind} --data {path or data} --config {output}")
