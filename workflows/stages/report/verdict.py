"""Says in a sentence whether a model beats what could be used without it, by how much, and how surely."""

from collections.abc import Sequence

from workflows.stages.scores import Evaluation

_BASELINES = {
    "most_read": "a most-read list",
    "newest": "the newest articles",
    "similarity": "the articles most like the reader's history",
    "nearest_title": "copying the description of the most similar title",
}


def verdict(evaluation: Evaluation) -> str:
    if feed := evaluation.feed:
        rates = {name: each["hit_at_10"] for name, each in feed["baselines"].items() if name in _BASELINES}
        best = max(rates, key=rates.__getitem__)
        own = feed["metrics"]["hit_at_10"]
        ending = _beside(_BASELINES[best], own, rates[best], feed["lead"][best])
        aside = "" if best == "most_read" else f" A most-read list holds it {rates['most_read']:.1%} of the time."
        return f"The feed holds the reader's next click {own:.1%} of the time, {ending}{aside}"

    if "auc" in evaluation.metrics:
        best = max(evaluation.baselines, key=lambda name: evaluation.baselines[name]["auc"])
        own, lead = evaluation.metrics["auc"], evaluation.details["auc_lead"][best]
        return f"It puts a clicked article above an unclicked one {own:.1%} of the time, " + _beside(
            f"the baseline “{best.replace('_', ' ')}”", own, evaluation.baselines[best]["auc"], lead
        )

    own = evaluation.metrics["ok_rate"]
    if "nearest_title" not in evaluation.baselines:
        plain = evaluation.baselines["plain_facts"]["ok_rate"]
        return (
            f"{own:.0%} of its {evaluation.details['products']:,} texts pass the verifier. So do {plain:.0%} of plain "
            "lists of the facts, so no score shows which is better: read the examples below."
        )
    theirs, lead = evaluation.baselines["nearest_title"]["ok_rate"], evaluation.details["ok_rate_lead"]["nearest_title"]
    return f"{own:.1%} of its texts pass the verifier, " + _beside(_BASELINES["nearest_title"], own, theirs, lead)


def _beside(baseline: str, own: float, theirs: float, lead: Sequence[float] | None) -> str:
    """Ends the sentence. `lead` is the 95% interval of the model's lead."""
    against = f"{baseline} ({theirs:.1%})"
    if lead is None:
        return f"on too little data to compare it with {against}."
    low, high = (100 * each for each in lead)
    if low <= 0 <= high:
        span = f"{low:+.1f} to {high:+.1f} points, with 95% confidence"
        return f"which cannot be told apart from {against}: its lead is {span}."
    least, most = sorted((abs(low), abs(high)))
    gap = f"{100 * abs(own - theirs):.1f} points {'better' if low > 0 else 'worse'}"
    return f"which is {gap} than {against}, and {least:.1f} to {most:.1f} points with 95% confidence."
