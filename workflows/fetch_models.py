"""Downloads every pretrained model that is a default without a GPU: python -m workflows.fetch_models [NAME...]."""

import sys
from itertools import chain

from modeling import hub
from modeling.errors import PretrainedError
from modeling.kobe import defaults
from workflows.news import language
from workflows.terminal import note, warn


def main(more: list[str]) -> None:
    """Fetches what it can. A model that cannot be had is only warned of, since a shop needs one language's."""
    kobe = (*defaults.BACKBONES.values(), *chain(*defaults.CHAT_MODELS.values()), *defaults.JUDGES.values())
    for name in (language.ENGLISH, language.MULTILINGUAL, *kobe, *more):
        try:
            note(f"{name} is in {hub.locate(name)}.")
        except PretrainedError as error:
            warn(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
