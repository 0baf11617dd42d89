"""Arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

from modeling.bundle import Kind

Which = Annotated[Kind, Argument(help="nrms ranks news; kobe writes product descriptions.")]
Valid = Annotated[str | None, Option(metavar="PATH", help="Default: split off from --data.")]
Preset = Annotated[str | None, Option(help="pretrained, paper, small (KOBE) or tiny. Default: what suits the data.")]
Model = Annotated[
    str, Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS, NAME/VERSION or a bundle's folder.")
]
DataPath = Annotated[str, Option("--data", metavar="PATH", help="A file, a folder, a glob or a stem.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Knowledge = Annotated[
    str | None, Option(metavar="FILE|URL", help="KOBE: a knowledge dump, or a server that `index` has loaded.")
]
Int8 = Annotated[bool, Option("--int8", help="KOBE on a CPU: faster, with 8-bit products that may change the text.")]
ConfigFile = Annotated[str | None, Option("--config", metavar="FILE", help="Settings in YAML, on top of the preset.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]
Workers = Annotated[int | None, Option(min=1, help="Default: one for each GPU, or one.")]
