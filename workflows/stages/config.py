"""A run's settings: a preset, then a config file, then `--set`, then flags. All are checked before any work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypeVar, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from modeling.config import TrainConfig, require_at_least, require_share
from workflows.errors import InputError, suggest
from workflows.files.options import ReadOptions
from workflows.storage import Location

# A bundle keeps these, since loading and answering need them.
BUNDLED_SECTIONS = ("model", "decode", "feed", "instruct")
SEARCH = "search."  # Only `tune` reads this section.


@dataclass(frozen=True)
class DataConfig:
    valid_share: float = 0.1  # This share is split off when there is no --valid.

    def __post_init__(self) -> None:
        require_share(self, "valid_share")


@dataclass(frozen=True)
class ClusterConfig:
    workers: int | None = None  # None means one for each GPU that can be had and that the batch can feed, or one.
    gpus: bool | None = None  # None uses GPUs where any can be had.
    cpus_per_worker: int | None = None  # None shares out a local Ray's cores, and means 1 on a cluster.
    max_failures: int = 3  # This counts failures in a row, with no new checkpoint between them.
    wait_minutes: float = 30.0  # A run stops once it has waited this long for its workers.
    scale_batch: bool = False  # If set, each worker gets `train.batch_size` rows, instead of all sharing them.
    compress_gradients: bool = False  # If set, workers exchange gradients in 16 bits.

    def __post_init__(self) -> None:
        require_at_least(self, 1, "workers", "cpus_per_worker")
        require_at_least(self, 0, "max_failures")
        require_at_least(self, 0.01, "wait_minutes")


@dataclass(frozen=True)
class RunConfig:
    """All the settings of a run, by section. Each model's subclass names its own types, and may add sections."""

    model: Any
    train: TrainConfig
    data: DataConfig
    cluster: ClusterConfig


Config = TypeVar("Config", bound=RunConfig)


@dataclass(frozen=True)
class Preset:
    """A named starting point for a run's settings."""

    fewest_rows: int  # With fewer, the user is told to expect a weak model.
    settings: Mapping[str, Mapping[str, Any]]
    trains: bool = True  # One that does not has no weights, and its data needs no answers.


@dataclass(frozen=True)
class Override:
    """A value for one setting, with the file or flag that it came from."""

    key: str  # It has the form `section.name`.
    value: Any
    origin: str


def read_overrides(
    file: str | None, assignments: Sequence[str], flags: Mapping[str, tuple[str, Any]]
) -> list[Override]:
    """Lists the settings of a config file, then those of `--set`, then those of flags.

    `flags` maps each flag to its key and its value, which is None when the flag was not given.
    """
    overrides = list(_from_file(Location.parse(file))) if file else []
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} has no value. Write KEY=VALUE, such as train.batch_size=32.")
        overrides.append(Override(key.strip(), None if value in ("null", "") else value, "--set"))
    return overrides + [Override(key, value, flag) for flag, (key, value) in flags.items() if value is not None]


def _from_file(file: Location) -> Iterator[Override]:
    try:
        sections = yaml.safe_load(file.read()) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}, line {mark.line + 1}" if mark else file
        problem = getattr(error, "problem", "not text")
        raise InputError(f"{place}: this is not YAML ({problem}). Fix the file.") from None
    if not isinstance(sections, dict):
        raise InputError(f"{file} must hold sections of settings. Write them like `train: {{epochs: 3}}`.")

    for section, settings in sections.items():
        if isinstance(settings, dict):
            yield from (Override(f"{section}.{name}", value, str(file)) for name, value in settings.items())
        elif settings is not None:
            yield Override(str(section), settings, str(file))


def take_outer_settings(
    overrides: Sequence[Override], preset: str | None, read: ReadOptions
) -> tuple[list[Override], str | None, ReadOptions]:
    """Takes a config's `preset` and `read` settings out of the overrides. Flags win over both.

    Returns the remaining overrides, the preset and the options for reading files.
    """
    types: dict[str, Any] = {"preset": str | None} | {f"read.{each.name}": each.type for each in fields(ReadOptions)}
    outer = [each for each in overrides if each.key == "preset" or each.key.startswith("read.")]
    values = {each.key.removeprefix("read."): _checked(each, types) for each in outer}

    preset = preset or values.get("preset")
    columns = values.get("columns", {}) | read.columns
    unset = {name: value for name, value in values.items() if getattr(read, name, True) is None}
    return [each for each in overrides if each not in outer], preset, replace(read, columns=columns, **unset)


def resolve(config_type: type[Config], preset: Preset, overrides: Sequence[Override]) -> Config:
    """Applies the overrides to a preset, in order, and checks every value."""
    sections = get_type_hints(config_type)
    types = {
        f"{section}.{field.name}": field.type
        for section, section_type in sections.items()
        for field in fields(section_type)
    }
    values = {section: dict(preset.settings.get(section, {})) for section in sections}
    for override in overrides:
        section, _, name = override.key.partition(".")
        value = _checked(override, types)
        values[section][name] = value

    built = {}
    for section, section_type in sections.items():
        try:
            built[section] = section_type(**values[section])
        except ValueError as error:
            raise InputError(f"{section}.{error}. Change it with --set or in your config file.") from None
    return config_type(**built)


def _checked(override: Override, types: Mapping[str, Any]) -> Any:
    """Returns an override's value as its setting's type, and refuses an unknown key or a wrong value."""
    key = override.key
    if key.startswith(SEARCH):
        raise InputError(f"{override.origin}: only `copydesk tune` reads the search section. Run that, or remove it.")
    if key not in types:
        same_name = [known for known in types if known.partition(".")[2] == key.rpartition(".")[2]]
        hint = f"Did you mean {same_name[0]}?" if same_name else suggest(key, list(types))
        raise InputError(f"{override.origin}: there is no setting {key}. {hint}")
    try:
        return TypeAdapter(types[key]).validate_python(override.value)
    except ValidationError as error:
        raise InputError(f"{override.origin}: {key} is {override.value!r}. {error.errors()[0]['msg']}.") from None


def flatten(config: RunConfig) -> dict[str, Any]:
    """Returns every setting under a key like `model.encoder`."""
    return {f"{section}.{name}": value for section, values in asdict(config).items() for name, value in values.items()}


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """Copies a config with other values for these settings, whose keys are like `model.encoder`."""
    for key, value in settings.items():
        section, _, name = key.partition(".")
        config = replace(config, **{section: replace(getattr(config, section), **{name: value})})
    return config


def as_overrides(sections: Mapping[str, Mapping[str, Any]], origin: str) -> list[Override]:
    return [
        Override(f"{section}.{name}", value, origin)
        for section, settings in sections.items()
        for name, value in settings.items()
    ]
