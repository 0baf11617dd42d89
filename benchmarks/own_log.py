"""Rewrites one of MIND's splits as a publisher's own log: python -m benchmarks.own_log MIND_SPLIT NEW_FOLDER."""

from datetime import timedelta
from pathlib import Path

import polars as pl
import typer

from workflows.files.context import ReadContext
from workflows.news.spec import NRMS


def main(split: str, folder: Path) -> None:
    log = NRMS.open_screened(split, ReadContext())
    impressions = pl.concat(chunk.read() for chunk in log.rows.chunks)
    shown = impressions.explode("candidates", "labels").select(
        "user", item="candidates", time="time", clicked="labels", impression="impression"
    )
    # MIND gives a history no times, so its clicks are put a minute apart, a month before the split.
    start = impressions["time"].min() - timedelta(days=30)
    read = impressions.unique("user").select("user", item="history").explode("item").drop_nulls()
    minute = pl.duration(minutes=pl.int_range(pl.len()).over("user"))
    earlier = read.with_columns(time=start + minute, clicked=pl.lit(1, pl.Int8))
    folder.mkdir(parents=True)
    pl.concat([shown, earlier], how="diagonal").sort("time", maintain_order=True).write_csv(folder / "events.csv")
    log.articles.write_csv(folder / "articles.csv")


if __name__ == "__main__":
    typer.run(main)
