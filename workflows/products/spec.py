"""KOBE's part in each stage of the workflow."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from knowledge.open import StoreLocation
from knowledge.retrieval import Retriever
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.kobe.config import KobeConfig, Mode
from modeling.kobe.instruct.config import is_url
from modeling.manifest import write_json
from serve.predictors import Predictor
from serve.products.facts import own_knowledge
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.products import checks, presets
from workflows.products.config import PRESETS, SIZES, KobeRun
from workflows.products.knowledge import locate_knowledge, open_knowledge
from workflows.products.readers.discovery import Products, open_products
from workflows.products.readers.rows import product_texts
from workflows.products.write_back import TABLE_ENDINGS
from workflows.stages.comparison import Comparison
from workflows.stages.config import Override, as_overrides, with_settings
from workflows.stages.findings import Finding
from workflows.stages.handle import ModelHandle
from workflows.stages.inputs import Inputs, Resources
from workflows.stages.parent import Parent
from workflows.stages.prepared import Prepared
from workflows.stages.profile import DataProfile, Inspect
from workflows.stages.scores import Evaluation
from workflows.stages.spec import ModelSpec, Predictions
from workflows.terminal import note

if TYPE_CHECKING:
    from modeling.training.trainer import Task

# This gives the fullest mode that the data allows, by whether it has attributes and whether it has knowledge.
_MODES: dict[tuple[bool, bool], Mode] = {
    (False, False): "baseline",
    (True, False): "attributes",
    (False, True): "knowledge",
    (True, True): "full",
}


class KobeSpec(ModelSpec[KobeRun, Products]):
    """The settings of KOBE and its steps, as the commands call them."""

    kind = "kobe"
    config_type = KobeRun
    presets = PRESETS
    architecture = ("model.mode", *SIZES, "model.backbone", "model.copy")
    unsearchable = (
        "model.vocabulary_size",
        "model.title_tokens",
        "model.description_tokens",
        "model.facts",
        "model.fact_tokens",
        "model.mode",
        "model.keep_by",
        "model.backbone",
        "model.copy",
        "model.judge",
        "data.ground",
    )
    takes_knowledge = True
    row_name = "products"
    main_metric = "ok_rate"
    output_endings = (".jsonl", *TABLE_ENDINGS)
    rows_per_shard = 1000

    def resolve(self, preset: str, overrides: Sequence[Override] = ()) -> KobeRun:
        draft = super().resolve(preset, overrides)
        if not (PRESETS[preset].trains or draft.model.backbone):
            raise InputError(f"The preset {preset} needs model.backbone. Give a name, a folder, a URL or auto.")
        return draft

    def default_preset(self, rows: int, has_gpus: bool) -> str:
        return presets.best_preset(rows, has_gpus)

    def untrained_preset(self, path: str, overrides: Sequence[Override], context: ReadContext) -> str | None:
        if presets.is_asked_to_train(overrides):
            return None
        data = self.open_data(path, context.for_rows(needs_answers=False, chunk_lines=None))
        return "instruct" if data.rows.lines and presets.suits_instruct(data, overrides) else None

    def usable_preset(self, data: Products, overrides: Sequence[Override], has_gpus: bool) -> str:
        return presets.trained_preset(data, overrides, has_gpus)

    def inherited_settings(self, parent: Parent) -> list[Override]:
        model = asdict(KobeConfig(**parent.settings["model"]))  # An older bundle lacks the newer settings.
        return as_overrides(parent.settings | {"model": model}, "--init")

    def open_data(self, path: str, context: ReadContext) -> Products:
        if context.options.articles:
            raise InputError("--articles is for NRMS's logs. Leave it out.")
        return open_products(path, context)

    def locate_knowledge(
        self, draft: KobeRun, given: str | None, parent: Parent | None, context: ReadContext
    ) -> StoreLocation | None:
        if draft.model.mode and not draft.model.uses_knowledge and not (parent and given):
            return None
        if given:
            return locate_knowledge(given, context)
        return own_knowledge(parent.bundle) if parent else None

    def inspector(self, splits: Sequence[Products]) -> Inspect:
        return checks.inspect

    def check(
        self,
        splits: Sequence[Products],
        profiles: Sequence[DataProfile],
        draft: KobeRun,
        knowledge: str | None,
        context: ReadContext,
    ) -> tuple[list[Finding], dict[str, pl.Series]]:
        sample = profiles[0].sample
        tokenizer = checks.learn_tokenizer(sample, draft.model.vocabulary_size)
        retriever = None
        if knowledge:
            counts = WordCounts.of([product.subject for product in product_texts(sample)])
            retriever = Retriever(open_knowledge(knowledge, context), counts, draft.model.facts)
        findings = checks.findings(splits, profiles, draft.model, tokenizer, retriever)
        return findings, checks.token_lengths(profiles[0], tokenizer)

    def check_untrained(self, profile: DataProfile) -> list[Finding]:
        return checks.what_rows_offer(profile)

    def prepare(self, preset: str, draft: KobeRun, inputs: Inputs[Products], resources: Resources) -> Prepared:
        from workflows.products.instruct import prepare_instruct
        from workflows.products.prepare import prepare_products

        if PRESETS[preset].trains and is_url(draft.model.backbone):
            raise InputError("A model behind a URL cannot be trained. Give --preset instruct, or a name or a folder.")
        prepared = (prepare_products if PRESETS[preset].trains else prepare_instruct)(draft, inputs, resources)
        return replace(prepared, decided=prepared.decided | _wider_mode(draft.model, inputs, prepared))

    def finalise(self, draft: KobeRun, prepared: Prepared) -> KobeRun:
        found = prepared.summary.settled
        fullest = _MODES[found["has_attributes"], found["has_knowledge"]]
        mode = prepared.decided.get("model.mode") or draft.model.mode or fullest
        min_tokens = draft.decode.min_tokens
        if min_tokens is None:
            min_tokens = min(found.get("short_description", 0), draft.decode.max_tokens)
        config = with_settings(draft, prepared.decided | {"model.mode": mode, "decode.min_tokens": min_tokens})

        if config.model.uses_attributes and not found["has_attributes"]:
            raise InputError(f"model.mode is {mode}, but the data has no attributes. Add aspects, or unset it.")
        if config.model.uses_knowledge and not found["has_knowledge"]:
            raise InputError(f"model.mode is {mode}, but there is no knowledge. Give --knowledge, or unset it.")
        return config

    def variant_name(self, config: KobeRun) -> str:
        return f"kobe in {config.model.mode} mode"

    def new_task(self, config: KobeRun, prepared: Prepared, model_files: Path, training_files: Path) -> "Task":
        from workflows.products.training import new_task

        return new_task(config, prepared, model_files, training_files)

    def finish_bundle(
        self, folder: Path, config: KobeRun, prepared: Prepared, inputs: Inputs[Products], resources: Resources
    ) -> None:
        from workflows.products.training import store_knowledge

        if inputs.store:
            store_knowledge(folder, inputs.store, prepared)

    def record_scores(self, bundle: Bundle, evaluation: Evaluation) -> Bundle:
        quality = {"ok_rate": evaluation.metrics["ok_rate"], "examples": evaluation.details["examples"]}
        write_json(bundle.folder / files.QUALITY, quality)
        return Bundle.seal(bundle.folder, self.kind)

    def needs_answers(self, predictor: Predictor) -> bool:
        return not getattr(predictor, "is_instructed", False)

    def evaluate(
        self, predictor: Predictor, data: Products, bertscore: str | None = None, judge: str | None = None
    ) -> Evaluation:
        from workflows.products.evaluation.descriptions import evaluate_descriptions

        return evaluate_descriptions(predictor, data.tables("Scoring"), data.rows.label, bertscore, judge)

    def evaluate_validation(self, predictor: Predictor, prepared: Prepared) -> Evaluation:
        from workflows.products.evaluation.descriptions import evaluate_descriptions

        return evaluate_descriptions(predictor, prepared.valid_as_read(), "the validation data")

    def compare(self, candidate: Predictor, champion: Predictor, data: Products | Prepared) -> list[Comparison]:
        from workflows.products.evaluation.gate import compare_describers

        tables = data.valid_as_read() if isinstance(data, Prepared) else data.tables("Scoring")
        return compare_describers(candidate, champion, tables)

    def predictions(
        self, model: ModelHandle, data: Products, context: ReadContext, options: dict[str, Any]
    ) -> Predictions:
        from workflows.products.predict import TextPredictions

        return TextPredictions(model, options)


def _wider_mode(model: KobeConfig, inputs: Inputs[Products], prepared: Prepared) -> dict[str, Mode]:
    """Returns, as a setting, the mode that adds the labels or knowledge that a parent was trained without."""
    if not inputs.parent or "model.mode" in inputs.own_settings:
        return {}
    found = prepared.summary.settled
    mode = _MODES[model.uses_attributes or found["has_attributes"], model.uses_knowledge or found["has_knowledge"]]
    if mode == model.mode:
        return {}
    note(
        f"{inputs.parent.reference} is in {model.mode} mode, but there is more to learn from, so this model is in "
        f"{mode} mode. To leave that unused, give --set model.mode={model.mode}."
    )
    return {"model.mode": mode}


KOBE = KobeSpec()
