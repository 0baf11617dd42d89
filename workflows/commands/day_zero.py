"""`copydesk train nrms --articles`: registers a model for a site that has no clicks yet."""

import tempfile
from pathlib import Path

from modeling.bundle import Bundle
from workflows import environment
from workflows.cluster.executor import RayExecutor
from workflows.commands.register import Trained, publish_report
from workflows.commands.setup import check_name
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.files.options import ReadOptions
from workflows.news.day_zero import write_untrained
from workflows.news.readers.articles import open_articles
from workflows.news.spec import NRMS, has_encoder
from workflows.stages.bundling import write_config
from workflows.stages.config import Override, flatten
from workflows.stages.inputs import Resources
from workflows.stages.report.page import RunSummary
from workflows.terminal import note, warn

_TASKS_WITHOUT_RAY = 16


def start_from_articles(name: str, preset: str | None, overrides: list[Override], read: ReadOptions) -> Trained:
    registry = environment.models().registry()
    check_name(registry, name, NRMS.kind)
    context = ReadContext(read)
    articles = open_articles(str(read.articles), context)
    context.rejects.settle()
    if articles.table.is_empty():
        raise InputError(f"{read.articles} has no articles. Give a file that holds data.")

    warnings = []
    if undated := articles.table["published_at"].null_count():
        warnings.append(f"{undated:,} article(s) have no published_at, so the feed cannot tell how fresh they are.")
    preset = preset or ("pretrained" if has_encoder(NRMS.resolve("pretrained", overrides), articles.table) else "paper")
    note(f"Making a model of {len(articles.table):,} articles and no clicks, with the preset {preset}.")

    with tempfile.TemporaryDirectory() as scratch, RayExecutor(_TASKS_WITHOUT_RAY) as executor:
        resources = Resources(environment.storage(), executor)
        (folder := Path(scratch) / "bundle").mkdir()
        config = write_untrained(folder, NRMS.resolve(preset, overrides), articles, resources)
        write_config(folder, preset, config)
        bundle = Bundle.seal(folder, NRMS.kind)
        params = {key: str(value) for key, value in {"kind": NRMS.kind, "preset": preset, **flatten(config)}.items()}
        with registry.runs.start(name, params, resumable=False) as run:
            version = registry.register(name, run, bundle)
            summary = RunSummary(
                model=version.label,
                kind=NRMS.kind,
                main_metric=NRMS.main_metric,
                row_name=NRMS.row_name,
                preset=preset,
                run_id=run.id,
                settings=params,
                warnings=warnings,
            )
            report = publish_report(summary, run)

    for warning in warnings:
        warn(warning)
    return Trained(
        name=version.name,
        version=version.version,
        aliases=version.aliases,
        run_id=run.id,
        metrics={},
        baselines={},
        feed=None,
        test_metrics=None,
        epochs=0,
        best_epoch=0,
        last_loss=None,
        resumed_from_step=0,
        warnings=warnings,
        report=str(report),
    )
