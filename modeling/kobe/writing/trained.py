"""Writes with a trained KOBE, which is steered token by token."""

from collections.abc import Sequence
from functools import partial

import torch
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.decoding.variants import GenerationRequest, generate_variants
from modeling.kobe.guard import prose
from modeling.kobe.stored import new_model
from modeling.kobe.verifier.languages import TrainingInputs
from modeling.kobe.writing.assignment import Assignment, Draft
from modeling.kobe.writing.items import name_values


class TrainedWriter:
    """The writer of a bundle that has weights."""

    def __init__(self, bundle: Bundle, config: KobeConfig, device: torch.device, int8: bool) -> None:
        self._model, self._inputs = new_model(config, bundle.folder)
        self._model.load_state_dict(load_file(bundle.folder / files.WEIGHTS))
        optimize_for_inference(self._model.to(device), int8, has_outliers=bool(config.backbone))
        self._trained_on = TrainingInputs(bundle.training_sources(), is_from_scratch=not config.backbone)

    def doubts_about(self, assignment: Assignment) -> list[str]:
        return self._trained_on.doubts_about(assignment.product.subject, [entity for entity, _ in assignment.entries])

    def cannot_follow(self, assignment: Assignment) -> list[str]:
        wishes = {
            "take a tone": assignment.tone,
            "translate": assignment.is_translated,
            "be told to use a word": assignment.keywords,
        }
        return [f"This model cannot {wish}. The preset instruct can." for wish, is_made in wishes.items() if is_made]

    def write(self, assignments: Sequence[Assignment], decode: DecodeConfig) -> list[list[Draft]]:
        """Writes for each product. With `decode.fallback`, one that is beyond the model gets its plain facts."""
        beyond = [decode.fallback and bool(self.doubts_about(each)) for each in assignments]
        within = [each for each, is_beyond in zip(assignments, beyond, strict=True) if not is_beyond]
        drafts = iter(self._generate(within, decode) if within else [])
        return [
            each.fallback() if is_beyond else next(drafts) for each, is_beyond in zip(assignments, beyond, strict=True)
        ]

    def _generate(self, assignments: Sequence[Assignment], decode: DecodeConfig) -> list[list[Draft]]:
        rows = self._inputs.encode(
            [each.product.source for each in assignments],
            [each.aspect for each in assignments],
            [each.audience for each in assignments],
            [[text for _, text in each.entries] for each in assignments],
        )
        requests = [_request(each, decode) for each in assignments]
        generate_variants(self._model, self._inputs.tokenizer, rows, decode, requests)
        return [[Draft(text) for text, _ in request.chosen] for request in requests]


def _request(assignment: Assignment, decode: DecodeConfig) -> GenerationRequest:
    request = GenerationRequest(assignment.editor, assignment.count, assignment.seed, assignment.strict)
    if assignment.strict:
        request.passes = lambda text: assignment.review(text).passes
    if decode.revise and assignment.editor.blocks_claims and assignment.is_verifiable:
        request.revise = partial(_revised, assignment)
    return request


def _revised(assignment: Assignment, text: str) -> str:
    named = name_values(text, assignment.product)
    supported = prose.drop_clauses(named, assignment.verifier.unsupported, keeps_verb=True)
    return prose.lower_names(prose.dedupe_items(supported), assignment.product)
