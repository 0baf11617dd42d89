"""Turns a text and its verdict into a description with a status."""

from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.kobe.guard import prose
from modeling.kobe.guard.editor import Guard
from modeling.kobe.verifier.verifier import Verdict, Verifier
from modeling.kobe.writing import plain
from modeling.kobe.writing.assignment import Assignment, Draft
from serve.schemas import Claim, DescribeRequest, Description


def describe_draft(draft: Draft, assignment: Assignment, request: DescribeRequest, doubts: list[str]) -> Description:
    """Describes a writer's text, with the further fields that were asked for. `doubts` hold for any text."""
    product, editor = assignment.product, assignment.editor
    if draft.is_fallback and not plain.has_facts(product):
        doubts = [*doubts, "The text only repeats the title, and the row has no other facts."]
    if not draft.is_fallback and prose.rambles(draft.text):
        doubts = [*doubts, "The text keeps going back to the same characters."]
    description = _description(draft.text, assignment.review(draft.text), doubts)
    description.fallback = draft.is_fallback
    if request.bullets:
        description.bullets = [fact for fact in plain.facts_of(product) if not editor.has_banned(fact)][
            : request.bullets
        ]
    if request.seo:
        title = plain.seo_title(product, draft.text)
        description.seo_title = title if title and not editor.has_banned(title) else None
        description.meta_description = plain.meta_description(draft.text)
    return description


def verified(text: str, verifier: Verifier, guard: Guard) -> Description:
    """Describes a text that somebody else wrote."""
    if not text.strip():
        return Description(text="", unsupported=[], status="none")
    return _description(text, verifier.verify(text), guard.objections_to(text) + verifier.row_faults)


def _description(text: str, verdict: Verdict, doubts: list[str]) -> Description:
    return Description(
        text=text,
        status="ok" if verdict.passes and not doubts else "review",
        unsupported=[Claim(**claim._asdict()) for claim in verdict.unsupported],
        claims=[Claim(**claim._asdict()) for claim in verdict.claims if claim.is_supported],
        warnings=verdict.faults + doubts,
    )


def mostly_not_ok(ok_rate: float) -> list[str]:
    """Gives the warning about a model with this share of texts that are ok, if it needs one."""
    if ok_rate >= 0.5:
        return []
    return [
        f"Only {ok_rate:.0%} of this model's validation texts were ok, so expect to review most of what it writes. "
        "Try the preset instruct, a larger backbone or more data."
    ]


def quality_warnings(bundle: Bundle) -> list[str]:
    return mostly_not_ok(bundle.json(files.QUALITY)["ok_rate"]) if bundle.has(files.QUALITY) else []
