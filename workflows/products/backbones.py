"""What a pretrained backbone needs to be told before it is trained."""

from collections.abc import Sequence

from modeling.scripts import is_chinese

_TEXTS_READ = 200


def language_of(descriptions: Sequence[str]) -> str:
    """Returns the ISO 639-1 code of the language that most of the descriptions' text is in."""
    import py3langid

    some = descriptions[:: 1 + len(descriptions) // _TEXTS_READ]
    return "zh" if is_chinese(some) else py3langid.classify(" ".join(some))[0]
