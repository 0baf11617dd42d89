"""Describes the public interface as plain data, so that it can be compared with a release's."""

from typing import Literal, get_args, get_origin

import typer.main
from prometheus_client.parser import text_string_to_metric_families

from workflows.cli import app
from workflows.commands.specs import SPECS
from workflows.stages.config import flatten


def commands(group=None, prefix=""):
    """Describes each command's arguments and flags."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{prefix}{name} ")
            continue
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        found[prefix + name] = {
            "arguments": [_parameter(each) for each in arguments],
            "flags": {flag: _parameter(each) for each in options for flag in (*each.opts, *each.secondary_opts)},
        }
    return found


def _parameter(parameter):
    annotation = parameter.type_descriptor.annotation
    return {
        "required": parameter.required,
        "takes_a_value": not getattr(parameter, "is_flag", False),
        "repeats": parameter.multiple or parameter.nargs == -1,
        "choices": list(get_args(annotation)) if get_origin(annotation) is Literal else [],
        "default": parameter.default,
    }


def settings():
    """Gives every setting's value under each preset of each model."""
    return {kind: {preset: flatten(spec.resolve(preset)) for preset in spec.presets} for kind, spec in SPECS.items()}


def prometheus_labels(page):
    """Gives the label names of each sample name on a /metrics page."""
    families = text_string_to_metric_families(page)
    return {sample.name: sorted(sample.labels) for family in families for sample in family.samples}


def key_paths(value, prefix=""):
    """Gives the path of every key in a JSON value, such as `items[].id`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if isinstance(value, dict):
        return {
            path for key, item in value.items() for path in (f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}"))
        }
    return set()
