"""Checks a click log for problems that would spoil training or its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from modeling.nrms.config import NrmsConfig
from modeling.nrms.tokenizer import WordTokenizer
from workflows.news.readers.discovery import ClickLog
from workflows.stages.findings import Finding
from workflows.stages.profile import DataProfile, Inspect, hashes_of

_TITLES_MEASURED = 5000


def inspector(logs: Sequence[ClickLog]) -> Inspect:
    """Returns the function that profiles one chunk. A later log may use the training log's articles."""
    known = [pl.concat([logs[0].articles["id"], log.articles["id"]]).unique() for log in logs]
    return partial(_inspect, known)


def _inspect(known: list[pl.Series], impressions: pl.DataFrame, owner: int) -> DataProfile:
    ids = pl.concat([impressions[name].explode(empty_as_null=False) for name in ("history", "candidates")])
    clicks, shown = impressions["labels"].list.sum(), impressions["labels"].list.len()
    scorable = impressions.filter((clicks > 0) & (clicks < shown))

    counts = Counter(
        clicks=int(clicks.sum()),
        ids=len(ids),
        unknown=int((~ids.is_in(known[owner].implode())).sum()),
        no_click=int((clicks == 0).sum()),
        only_clicks=int((clicks == shown).sum()),
    )

    keys = {
        "id": hashes_of(impressions.select("impression")),
        "visit": hashes_of(impressions.select("user", "time", pl.col("candidates").list.first())),
    }
    times = impressions["time"]
    sample = scorable.select("time", history=pl.col("history").list.len())
    return DataProfile([sample], counts, [keys], [times.min(), times.max()] if len(times) else [])


def findings(logs: Sequence[ClickLog], profiles: Sequence[DataProfile], config: NrmsConfig) -> list[Finding]:
    """Runs every check. The training log comes first in `logs`, and then any validation log."""
    found = [finding for log, each in zip(logs, profiles, strict=True) for finding in _of_one(log, each)]
    if len(profiles) > 1:
        found.extend(_overlap(train=profiles[0], valid=profiles[1]))
    found.extend(_lengths(logs[0], profiles[0], config))
    return found


def _of_one(log: ClickLog, profile: DataProfile) -> Iterator[Finding]:
    """Checks one log by itself: its size, times, articles, duplicates and clicks."""
    name = log.rows.label
    counts = profile.counts
    sizes = f"{profile.rows:,} impressions with {counts['clicks']:,} clicks, and {len(log.articles):,} articles"
    yield Finding("counts", "pass", f"{name} is {log.format}: {sizes}.")

    first, last = min(profile.extremes), max(profile.extremes)
    yield Finding.of(
        "time",
        first == last and profile.rows > 1,
        f"Every impression of {name} has the time {first}, so no later period can be held out. Check that column.",
        f"From {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}.",
    )

    if counts["unknown"] == counts["ids"]:
        yield Finding("articles", "fail", f"None of the ids in {name} has an article. Put its articles beside it.")
    else:
        worry = f"{counts['unknown']:,} article ids in {name}, of {counts['ids']:,}, have no article and are skipped."
        yield Finding.of("articles", counts["unknown"], worry, "Every id has its article.")
    if untitled := int((log.articles["title"] == "").sum()):
        yield Finding("articles", "warn", f"{untitled:,} articles beside {name} have no title. Fill them in.")

    repeats = profile.repeats("id")
    worry = f"{repeats:,} impression ids in {name} come more than once. Check that no file was joined in twice."
    yield Finding.of("duplicates", repeats, worry, "No impression id comes twice.")

    one_sided = counts["no_click"] + counts["only_clicks"]
    lacking = f"{counts['no_click']:,} impressions of {name} have no click and {counts['only_clicks']:,} only clicks"
    if one_sided == profile.rows:
        yield Finding("clicks", "fail", f"{lacking}, which is all. Give each impression's rows one id, or one time.")
    else:
        yield Finding.of("clicks", one_sided, f"{lacking}. They are skipped.", "Each has a click and a non-click.")


def _overlap(train: DataProfile, valid: DataProfile) -> Iterator[Finding]:
    if shared := valid.shared_with(train, "visit"):
        worry = f"{shared:,} validation impressions are in the training data too, which flatters every score."
    else:
        worry = "The validation period begins before the training period ends, which flatters every score."
    overlaps = shared or min(valid.extremes) < max(train.extremes)
    yield Finding.of("overlap", overlaps, f"{worry} Validate on later clicks.", "Validation comes after training.")


def title_lengths(log: ClickLog) -> pl.Series:
    """Returns the lengths in tokens of a sample of the titles."""
    titles = log.articles["title"].gather_every(1 + len(log.articles) // _TITLES_MEASURED).to_list()
    return pl.Series(WordTokenizer.train([], 1).encode(titles, 10**6).lengths)


def _lengths(log: ClickLog, profile: DataProfile, config: NrmsConfig) -> Iterator[Finding]:
    titles = float((title_lengths(log) > config.title_tokens).mean() or 0)  # type: ignore[arg-type]
    histories = float((profile.sample["history"] > config.history_clicks).mean() or 0)  # type: ignore[arg-type]
    truncated = f"{titles:.1%} of titles are cut to {config.title_tokens} words"
    usual = f"{truncated}, and {histories:.1%} of histories to their newest {config.history_clicks} clicks."
    yield Finding.of("lengths", titles > 0.05, f"{truncated}. Raise model.title_tokens to keep them whole.", usual)
