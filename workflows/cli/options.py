"""Arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

Model = Annotated[
    str, Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS, NAME/VERSION or a bundle's folder.")
]
DataPath = Annotated[str, Option("--data", metavar="PATH", help="A MIND folder, or TaoDescribe's stem or raw file.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Knowledge = Annotated[
    str | None, Option(metavar="FILE|URL", help="KOBE: a knowledge dump, or a server that `index` has loaded.")
]
