"""Checks a click log for problems that would spoil training or its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from modeling.nrms.config import NrmsConfig
from modeling.nrms.tokenizer import WordTokenizer
from workflows.news.readers.discovery import ClickLog
from workflows.news.readers.impressions import DRAWN, made_up_ids, origins
from workflows.stages.findings import Finding
from workflows.stages.profile import DataProfile, Inspect, hashes_of

_TITLES_MEASURED = 5000
_MANY_USERS = 20
_EARLY = "Give --timezone if those times are local, or --column published_at= to go without them."


def inspector(logs: Sequence[ClickLog]) -> Inspect:
    """Returns the function that profiles one chunk. A later log may use the training log's articles."""
    tables = [pl.concat([log.articles, logs[0].articles]).select("id", "published_at") for log in logs]
    return partial(_inspect, [table.unique("id", keep="first") for table in tables])


def _inspect(articles: list[pl.DataFrame], impressions: pl.DataFrame, owner: int) -> DataProfile:
    known = articles[owner]["id"].implode()
    read = impressions["history"].explode(empty_as_null=False)
    shown = impressions.select("row", "time", "labels", id="candidates").explode("id", "labels", empty_as_null=False)
    listed = shown.filter(pl.col("id").is_in(known))
    clicked = listed.filter(labels=1)
    clicks, lengths = impressions["labels"].list.sum(), impressions["labels"].list.len()
    scorable = impressions.filter((clicks > 0) & (clicks < lengths))

    counts = Counter(
        clicks=int(clicks.sum()),
        ids=len(read) + len(shown),
        unknown=int((~read.is_in(known)).sum()) + len(shown) - len(listed),
        no_click=int((clicks == 0).sum()),
        only_clicks=int((clicks == lengths).sum()),
        learnable=clicked.join(listed.filter(labels=0), "row", "semi")["row"].n_unique(),
        early=len(clicked.join(articles[owner], "id").filter(pl.col("time") < pl.col("published_at"))),
        drawn=int((origins(impressions) == DRAWN).sum()),
    )

    # A made-up id may come twice, and so may that of a list with two clicks in a log of clicks alone.
    with_ids = impressions.filter(origins(impressions) != DRAWN)
    if with_ids["impression"].str.contains("@", literal=True).any():
        with_ids = with_ids.filter(pl.col("impression") != made_up_ids())
    keys = {
        "id": hashes_of(with_ids.select("impression")),
        "visit": hashes_of(impressions.select("user", "time", pl.col("candidates").list.first())),
    }
    times = impressions["time"]
    sample = scorable.select("time", "user", history=pl.col("history").list.len())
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

    yield from _times(name, profile)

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

    users = profile.sample["user"].replace("", None).drop_nulls().value_counts(sort=True)
    if len(users) > _MANY_USERS and users["count"][0] > users["count"].sum() / 4:
        worry = f"The user {users['user'][0][:40]!r} has over a quarter of the impressions in {name}."
        yield Finding("users", "warn", f"{worry} If that id stands for nobody, write null in its place.")
    yield _clicks(name, profile)


def _times(name: str, profile: DataProfile) -> Iterator[Finding]:
    first, last = min(profile.extremes), max(profile.extremes)
    span = f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}"
    # A gap is measured between the sampled times and both ends.
    times = pl.concat([pl.Series([first, last]), profile.sample["time"]]).sort()
    gap = max(times.diff().drop_nulls())
    if first == last and profile.rows > 1:
        worry = f"Every impression of {name} has the time {first}, so no later period can be held out."
    elif last > datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1):
        worry = f"{name} runs from {span}, which is in the future."
    elif gap > max(timedelta(days=365), (last - first) / 2):
        worry = f"{name} runs from {span}, with a gap of {gap.days:,} days."
    else:
        worry = ""
    yield Finding.of("time", worry, f"{worry} Check that column.", f"From {span}.")

    if (early := profile.counts["early"]) > profile.counts["clicks"] / 20:
        worry = f"{early:,} clicks in {name} come before their article's publication time."
        yield Finding("time", "warn", f"{worry} {_EARLY}")


def _clicks(name: str, profile: DataProfile) -> Finding:
    """Checks that some impressions set a clicked article against another, since nothing else can be learnt from."""
    counts = profile.counts
    one_sided = counts["no_click"] + counts["only_clicks"]
    if counts["learnable"]:
        kinds = {"no_click": "no click", "only_clicks": "nothing but clicks"}
        lacking = " and ".join(f"{counts[kind]:,} with {what}" for kind, what in kinds.items() if counts[kind])
        return Finding.of(
            "clicks",
            one_sided,
            f"{one_sided:,} row(s) are skipped, since a click must stand beside a non-click. {name} has {lacking}.",
            "Each has a click and a non-click.",
        )

    if one_sided < profile.rows:
        cause = "no impression has both a clicked and an unclicked article that is listed. Give all the articles."
    elif counts["drawn"] and counts["early"]:
        cause = f"the clicks come before the articles' publication times. {_EARLY}"
    elif counts["drawn"]:
        cause = "no other article was live at any click. Give more clicks, or the articles' published_at."
    elif not counts["clicks"]:
        cause = "no impression has a click. Check --column clicked=NAME and --clicked, and that clicks have the same "
        cause += "user and item as their showings."
    else:
        cause = f"{counts['no_click']:,} impressions of {name} have no click and {counts['only_clicks']:,} only clicks"
        cause += ", which is all. Give each impression's rows one id, or one time."
    return Finding("clicks", "fail", f"Nothing can be learnt from {name}: {cause}")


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
