"""Edits a chat model's reply: it strikes out what is unsupported or clumsy, and refuses a rest that will not do."""

import re
from collections import Counter

from modeling.kobe.guard import prose
from modeling.kobe.instruct.chat import Reply
from modeling.kobe.verifier.reading import Reading
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import phrase_of, words_of
from modeling.kobe.writing.assignment import Assignment
from modeling.scripts import HAN

_FEWEST_NEW_WORDS = 7  # A draft that adds fewer words to the title has to add a fact.
_PREAMBLE = re.compile(r"\A\s*(?:(?:sure|here(?:'s| is))\b[^\n:]*:|(?:product )?description:|描述[:：])", re.IGNORECASE)
# A chat model may speak to whoever asked.
_CHATTER = re.compile(
    r"\b(?:[Ll]et me know|I(?:'m| am| hope| can(?:not|'t)?| have)|[Aa]s an AI)\b|希望.{0,12}帮助|抱歉|请告诉我"
)
# The verifier passes these, though they say nothing, or promise a choice that the row does not list.
_FILLER = re.compile(
    r"\b(?:perfect|ideal|great) for (?:(?:(?:wo)?men|boys|girls)[.,]|(?:the |an? )?\d)"
    r"|\b(?:comes?|available) in (?:an? \w+ of|various|many|multiple|different) (?:style|design|shade)s\b"
)
# What comes before a cut must have a verb. In Chinese, it must be more than "this dress".
_WHOLE_CLAUSE = re.compile(
    r"\b(?:is|are|has|have|can|comes?|features?|offers?|adds?|brings?|makes?|looks?|it|them)\b"
    rf"|'(?:s|re) |{HAN.pattern}.{{9}}"
)
# A sentence that is cut before one of these is still a whole sentence.
_AFTERTHOUGHT = re.compile(
    r", (?=(?:and (?:it|they|can|is|are)|so|which|while|with|(?:perfect|ideal) for|\w+ing (?:an?|the|it|them|your?))\b)"
    "|，"
)
_OPENS_WITH_A_PHRASE = re.compile(r"\s*(?:with|whether|if|for|when|in|\w+(?:ed|ing|ade))\b", re.IGNORECASE)
_DEPENDS_ON_THE_LAST = re.compile(
    r"\s*(?:(?:this makes|that|also|plus|however|but|and|so)\b|[也还而并但])", re.IGNORECASE
)


def edit_reply(reply: Reply, assignment: Assignment) -> tuple[str, bool]:
    """Returns a reply without what fails, or nothing if the rest will not do, and whether anything was struck out."""
    editor = assignment.editor
    text = " ".join(_PREAMBLE.sub("", reply.text).replace("**", "").split())
    text = prose.trim_to_sentences(re.sub(r'^["“]([^"“”]*)["”]$', r"\1", text), None, reply.was_cut)
    is_filtered = assignment.strict or (editor.blocks_claims and assignment.is_verifiable)

    kept: list[str] = []
    is_after_a_cut = False
    sentences = prose.sentences(prose.dedupe_sentences(text))
    for sentence in sentences:
        fit = _fit_part(sentence, assignment) if is_filtered else sentence
        is_loose = is_after_a_cut and _DEPENDS_ON_THE_LAST.match(fit)
        is_clumsy = is_filtered and kept and _repeats_a_word(fit, assignment)
        if is_loose or is_clumsy or editor.has_banned(fit) or _CHATTER.search(fit):
            fit = ""
        if not fit and not kept:  # The opening names the product, and the rest refers to it.
            return "", True
        kept.append(fit)
        is_after_a_cut = fit != sentence
    text = prose.trim_to_sentences("".join(kept), editor.max_length, was_cut=False)

    is_fit = not is_filtered or (assignment.review(text).passes and _adds_to_title(text, assignment))
    return text if is_fit and not editor.has_banned(text) else "", kept != sentences


def _fit_part(sentence: str, assignment: Assignment) -> str:
    """Returns a sentence, or as much of it as comes before an afterthought with an unsupported claim."""
    if _FILLER.search(sentence) or _advises_itself(sentence, assignment):
        return ""
    if not (unsupported := assignment.verifier.unsupported(sentence)):
        return sentence
    assignment.editor.refused.update(claim.text.encode() for claim in unsupported)
    cuts = [found.start() for found in _AFTERTHOUGHT.finditer(sentence, 0, unsupported[0].end)]
    if not cuts or _OPENS_WITH_A_PHRASE.match(sentence) or not _WHOLE_CLAUSE.search(sentence, 0, cuts[-1]):
        return ""
    return sentence[: cuts[-1]] + ("。" if sentence[cuts[-1]] == "，" else ".")


def _repeats_a_word(sentence: str, assignment: Assignment) -> bool:
    """Tells whether a sentence is clumsy, as "a regular fit for a comfortable fit" is, and its row is no excuse."""
    words = (word for word in words_of(sentence) if sentence[word.start].islower())
    uses = Counter(word.stem for word in words if word.text not in vocabulary().grammar)
    in_values = Counter(stem for value in assignment.product.values for stem in phrase_of(value))
    return any(count > max(1, in_values[stem]) for stem, count in uses.items())


def _advises_itself(sentence: str, assignment: Assignment) -> bool:
    """Tells whether a sentence pairs a product with its own kind, as in "wear these shorts with shorts"."""
    reading = Reading(sentence, assignment.editor.guard.lexicon)
    kind = phrase_of(assignment.product.title or "")[-1:]
    return any((reading.words[at].stem,) == kind and not reading.words[at].is_han for at in reading.advised)


def _adds_to_title(text: str, assignment: Assignment) -> bool:
    """Tells whether a text is more use than the title alone, as far as its length allows."""
    new = set(phrase_of(text)) - set(phrase_of(assignment.product.title or ""))
    values = {stem for value in assignment.product.values for stem in phrase_of(value)}
    return bool(assignment.editor.max_length or len(new) >= _FEWEST_NEW_WORDS or new & values)
