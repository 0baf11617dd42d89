"""Reads word lists, and finds their terms in a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import NamedTuple

from modeling.errors import WordListError

CLAIMS = {"materials": "material", "colours": "colour", "brands": "brand"}
BANNED, HARMLESS, UNITS = "banned", "harmless", "units"

_SECTIONS = (*CLAIMS, UNITS, BANNED, HARMLESS)
_LETTER = "a-zà-ÿ"
_NUMBER = r"(?<![\d.])\d+(?:,\d{3})*(?:\.\d+)?"
_GLUED = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


class Term(NamedTuple):
    """A listed term, or a number with its unit, at its place in a folded text."""

    start: int
    end: int
    text: str
    kind: str  # This is one of the values of CLAIMS, "number" or HARMLESS.
    meaning: str  # A term and its synonyms have the same meaning.


def fold(text: str) -> str:
    """Returns the form in which texts are compared. A capital in mid-word starts a word, as in "soft cottonBlue"."""
    text = _GLUED.sub(" ", unicodedata.normalize("NFKC", text))
    return text.casefold().replace("-", " ").replace("’", "'").replace("\u200b", "")


@cache
def shipped() -> tuple[str, ...]:
    """Returns the texts of the word lists that come with the package."""
    folder = resources.files(__package__)
    return tuple((folder / name).read_text(encoding="utf-8") for name in ("english.txt", "chinese.txt"))


def read_word_list(content: bytes, name: str) -> str:
    """Decodes a user's word list, and raises WordListError if it is malformed."""
    try:
        word_list = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise WordListError(f"{name} is not UTF-8. Save it as that.") from None
    list(entries(word_list, name))
    return word_list


def entries(word_list: str, name: str = "the word list") -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each line's section, synonyms and broader terms."""
    section = None
    for number, line in enumerate(map(str.strip, word_list.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if heading := re.fullmatch(r"\[(.*)\]", line):
            section = heading[1].strip().lower().replace("colors", "colours")
        if section not in _SECTIONS:
            headings = ", ".join(f"[{each}]" for each in _SECTIONS)
            raise WordListError(f"{name}, line {number}: {line[:40]!r} is under no known heading. Use {headings}.")
        if not heading:
            synonyms, _, broader = fold(line).partition(">")
            if not _terms(synonyms):
                raise WordListError(f"{name}, line {number}: there is no term. Write one, or remove the line.")
            yield section, _terms(synonyms), _terms(broader)


def _terms(listed: str) -> list[str]:
    return [" ".join(term.split()) for term in listed.split(",") if term.strip()]


class Lexicon:
    """The terms of the shipped word lists, then of the given ones. A term that comes again takes its later section."""

    def __init__(self, *word_lists: str) -> None:
        self._kinds: dict[str, str] = {}
        self._meanings: dict[str, str] = {}
        self._units: dict[str, str] = {}
        self._broader: dict[str, list[str]] = defaultdict(list)
        self.banned: list[str] = []

        for section, synonyms, broader in (entry for each in (*shipped(), *word_lists) for entry in entries(each)):
            if section == BANNED:
                self.banned += synonyms
                continue
            names = self._units if section == UNITS else self._meanings
            meaning = next((names[term] for term in synonyms if term in names), synonyms[0])
            names |= dict.fromkeys(synonyms, meaning)
            if section != UNITS:
                self._kinds |= dict.fromkeys(synonyms, CLAIMS.get(section, HARMLESS))
                self._broader[meaning] += broader
            if section == HARMLESS:
                self.banned = [phrase for phrase in self.banned if phrase not in synonyms]

        self._synonyms: dict[str, list[str]] = defaultdict(list)
        for term, meaning in self._meanings.items():
            self._synonyms[meaning].append(term)
        self._pattern = re.compile(f"(?P<number>{_NUMBER}) ?(?P<unit>{any_of(self._units)})|{any_of(self._kinds)}")
        self._unit = re.compile(any_of(self._units))

    def __contains__(self, term: str) -> bool:
        return term in self._kinds

    @property
    def claim_words(self) -> list[str]:
        """Lists the terms and units with which a claim can end."""
        return [*(term for term, kind in self._kinds.items() if kind != HARMLESS), *self._units]

    def find(self, folded: str) -> Iterator[Term]:
        """Yields the terms in a text. Of overlapping ones, the first and longest wins: "faux leather" is no leather."""
        for match in self._pattern.finditer(folded):
            if match["number"]:
                kind = "number"
                meaning = self.amount(match["number"], match["unit"])
            else:
                term = match[0] if match[0] in self._kinds else match[0][:-1]
                kind = self._kinds[term]
                meaning = self._meanings[term]
            yield Term(match.start(), match.end(), match[0], kind, meaning)

    def amount(self, number: str, unit: str) -> str:
        """Spells a number and its unit in one standard way, so that equal amounts compare equal."""
        return f"{_standard_number(number)} {self._standard_unit(unit)}"

    def _standard_unit(self, unit: str) -> str:
        return self._units.get(unit) or self._units[unit[:-1]]

    def measures_under(self, name: str, value: str) -> tuple[set[str], set[str]]:
        """Returns the numbers and units of an attribute such as "width (cm): 30", spelt as `amount` spells them."""
        units = set(map(self._standard_unit, self._unit.findall(fold(name))))
        numbers = re.findall(_NUMBER, fold(value)) if units else []
        return set(map(_standard_number, numbers)), units

    def spellings(self, meanings: Iterable[str]) -> list[str]:
        return [term for meaning in meanings for term in self._synonyms.get(meaning, ())]

    def implied_by(self, meaning: str) -> list[str]:
        """Returns a meaning together with the broader ones that it implies."""
        return [meaning, *(self._meanings.get(term, term) for term in self._broader.get(meaning, ()))]


def _standard_number(number: str) -> str:
    return f"{float(number.replace(',', '')):.12g}"


def any_of(terms: Iterable[str]) -> str:
    """Builds a pattern for whole terms as a tree of their characters, since a flat list would be tried one by one."""
    tree: dict = {}
    for term in terms:
        node = tree
        for character in term:
            node = node.setdefault(character, {})
        node[""] = {}

    def pattern(node: dict, last: str) -> str:
        ways = []
        for character, rest in node.items():
            if character:
                begins_word = not last and _is_letter(character)
                boundary = f"(?<![{_LETTER}].)" if begins_word else ""
                ways.append(re.escape(character) + boundary + pattern(rest, character))
        if "" in node:  # Ending here is tried last, so that the longest term wins.
            if _is_letter(last):
                ways.append(f"s?(?![{_LETTER}])")
            elif last.isdigit():
                ways.append(r"(?!\d)")
            else:
                ways.append("")
        return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"

    return pattern(tree, "") if tree else "(?!)"


def _is_letter(character: str) -> bool:
    return bool(re.fullmatch(f"[{_LETTER}]", character))
