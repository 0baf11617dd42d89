"""KOBE over a pretrained encoder-decoder. Attribute fusion and BiDAF start as no-ops, so it starts as that model.

Shapes are as in `transformer.py`, and P is the length of what the decoder reads before our BOS.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from modeling import bundle as files
from modeling import hub
from modeling.cpu.linear import Linear
from modeling.kobe.backbones.generator import Generator
from modeling.kobe.backbones.pretrained_tokenizer import PretrainedTokenizer
from modeling.kobe.backbones.transformer import Bidaf
from modeling.kobe.batches import Sequences, Source
from modeling.kobe.config import KobeConfig
from modeling.kobe.inputs import Labels
from modeling.kobe.tokenizer import FIRST_BYTE
from modeling.manifest import read_json, write_json

_SPECIAL_TOKEN_BIAS = -50.0  # This is added to the logits of the backbone's special tokens.
_PROMPT = "decoder_prompt"  # Among the backbone's settings, this lists the tokens that come before a text.
_ROWS_AT_ONCE = 4  # Rows go in small groups on a CPU, where padding costs as much as text.


class PretrainedKobe(Generator):
    """KOBE with a pretrained encoder and decoder.

    Its tokens are our four special ones, followed by the backbone's. The input and output tables of tokens are not
    trained.
    """

    word_scale: Tensor
    lead_P: Tensor  # These are the tokens that the decoder reads before our BOS.

    def __init__(self, config: KobeConfig, backbone: Any, labels: Labels) -> None:
        super().__init__()
        self.config = config
        settings = backbone.config

        end = settings.eos_token_id
        tokens = backbone.get_output_embeddings().out_features
        *lead, start = getattr(settings, _PROMPT, None) or [settings.decoder_start_token_id]
        self.register_buffer("lead_P", torch.tensor(lead, dtype=torch.int64) + FIRST_BYTE, persistent=False)
        theirs = torch.tensor([start, end, end, settings.pad_token_id, *range(tokens)])
        self.embedding = nn.Embedding.from_pretrained(backbone.get_input_embeddings()(theirs).detach())
        width = self.embedding.embedding_dim
        self.output = Linear(width, len(theirs)).requires_grad_(False)
        # The first T5 scales its decoder's outputs like this.
        scale = width**-0.5 if getattr(settings, "scale_decoder_outputs", False) else 1.0
        self.output.weight.copy_(scale * backbone.get_output_embeddings().weight.detach()[theirs])
        self.output.bias.copy_(getattr(backbone, "final_logits_bias", torch.zeros(1, tokens))[0, theirs])

        self.encoder, self.decoder = backbone.get_encoder(), backbone.get_decoder()
        self.encoder.embed_tokens = self.decoder.embed_tokens = None
        for module in self.modules():
            if type(module) is nn.Linear:
                module.__class__ = Linear

        if config.uses_attributes:
            aspects = torch.zeros(max(len(labels.aspects), 1), width)
            user_categories = torch.zeros(max(len(labels.user_categories), 1), width)
            self.aspects = nn.Embedding.from_pretrained(aspects, freeze=False)
            self.user_categories = nn.Embedding.from_pretrained(user_categories, freeze=False)
        self.register_buffer("word_scale", self.embedding.weight.std().view(1))
        if config.uses_knowledge:
            self.bidaf = Bidaf(width)
            for weight in self.bidaf.output.parameters():
                nn.init.zeros_(weight)

    def encode(self, source: Source) -> Tensor:
        """Returns the decoder's memory, B × N × D. The backbone's encoder reads both the title and the knowledge."""
        title, knowledge = source.title, source.knowledge
        x_TD = self.embedding(title.tokens_T)
        if self.config.uses_attributes:
            attributes_BD = (self.aspects(source.aspect_B) + self.user_categories(source.user_category_B)) / 2
            # The attributes' embeddings start at 0 and must move far, so they are scaled up.
            x_TD = x_TD + 10 * self.word_scale * attributes_BD.index_select(0, title.owners_T)
        h_BND = self._read(x_TD, title)
        if not self.config.uses_knowledge:
            return h_BND
        u_BMD = self._read(self.embedding(knowledge.tokens_T), knowledge)
        return h_BND + self.bidaf(h_BND, title.mask_BL, u_BMD, knowledge.mask_BL)

    def _read(self, x_TD: Tensor, layout: Sequences) -> Tensor:
        x_BND = layout.pad(x_TD)
        groups = list(_by_length(layout.mask_BL))
        states = []
        for rows, length in groups:
            part = self.encoder(inputs_embeds=x_BND[rows, :length], attention_mask=layout.mask_BL[rows, :length])
            states.append(part.last_hidden_state)
        return _joined(states, groups, x_BND)

    def forward(self, source: Source, written: Sequences) -> Tensor:
        memory_BND = self.encode(source)
        mask_BN = source.title.mask_BL
        y_BLD = written.pad(self.embedding(written.tokens_T))

        groups = list(_by_length(written.mask_BL))
        states = []
        for rows, length in groups:
            part = self.decoder(
                encoder_hidden_states=memory_BND[rows],
                encoder_attention_mask=mask_BN[rows],
                inputs_embeds=self.prepend_lead(y_BLD[rows, :length]),
                use_cache=False,
            )
            states.append(part.last_hidden_state[:, len(self.lead_P) :])
        return self.output(written.pack(_joined(states, groups, y_BLD)))

    def prepend_lead(self, y_BLD: Tensor) -> Tensor:
        """Puts the rest of the backbone's prompt before embedded texts that start with our BOS."""
        return torch.cat([self.embedding(self.lead_P).expand(len(y_BLD), -1, -1), y_BLD], 1)

    def start(self, source: Source, hypotheses: int, longest: int) -> "_DecoderState":
        return _DecoderState(self, source, hypotheses)


def _by_length(mask_BL: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Yields groups of rows of similar length, each with its greatest length. A GPU gets all rows as one group."""
    if not mask_BL.is_cpu:
        yield torch.arange(len(mask_BL), device=mask_BL.device), mask_BL.shape[1]
        return
    lengths = mask_BL.sum(1)
    for rows in lengths.argsort(stable=True).split(max(_ROWS_AT_ONCE, len(lengths) // 4)):
        yield rows, int(lengths[rows].max())


def _joined(states: list[Tensor], groups: list[tuple[Tensor, int]], like_BLD: Tensor) -> Tensor:
    """Puts the states of the groups from `_by_length` back into one padded tensor."""
    joined_BLD = states[0].new_zeros(like_BLD.shape)
    for part, (rows, length) in zip(states, groups, strict=True):
        joined_BLD[rows, :length] = part
    return joined_BLD


class _DecoderState:
    """Runs the backbone's decoder one token at a time, with the backbone's own cache."""

    def __init__(self, model: PretrainedKobe, source: Source, hypotheses: int) -> None:
        self._model = model
        self._places_K = torch.arange(hypotheses, device=model.device)
        self._memory_RND = model.encode(source).repeat_interleave(hypotheses, 0)
        self._mask_RN = source.title.mask_BL.repeat_interleave(hypotheses, 0)
        self._cache: Any = None

    def logits(self, tokens_R: Tensor, at: int) -> Tensor:
        y_R1D = self._model.embedding(tokens_R).unsqueeze(1)
        found = self._model.decoder(
            inputs_embeds=self._model.prepend_lead(y_R1D) if self._cache is None else y_R1D,
            encoder_hidden_states=self._memory_RND,
            encoder_attention_mask=self._mask_RN,
            cache=self._cache,
            use_cache=True,
        )
        self._cache = found.past_key_values
        return self._model.output(found.last_hidden_state[:, -1])

    def follow(self, parents_BK: Tensor, length: int) -> None:
        firsts_B1 = len(self._places_K) * torch.arange(len(parents_BK), device=parents_BK.device).unsqueeze(1)
        # A product's hypotheses have the same memory, so only the self-attention cache is reordered.
        self._cache.self_attention_cache.reorder_cache((firsts_B1 + parents_BK).flatten())

    def keep(self, products: Tensor, length: int) -> None:
        rows = (len(self._places_K) * products.unsqueeze(1) + self._places_K).flatten()
        self._cache.batch_select_indices(rows)
        self._memory_RND, self._mask_RN = self._memory_RND[rows], self._mask_RN[rows]


def copy_backbone(name: str, folder: Path, weights: Path, language: str = "en") -> None:
    """Writes a pretrained model's settings and tokenizer into `folder`, and its weights as KOBE's into `weights`.

    An mBART is set to read and write the `language`, an ISO 639-1 code. If it lacks that one, it keeps its default.
    """
    source = hub.locate(name)
    backbone, tokenizer = hub.load_encoder_decoder(source), hub.load_tokenizer(source)
    if code := next(
        (each for each in getattr(tokenizer, "lang_code_to_id", ()) if each.split("_")[0] == language), None
    ):
        tokenizer.src_lang = code
    setattr(backbone.config, _PROMPT, _decoder_prompt(backbone, tokenizer))
    write_json(folder / files.BACKBONE, backbone.config.to_dict() | {"_name_or_path": ""})
    tokenizer.backend_tokenizer.save(str(folder / files.TOKENIZER), pretty=False)

    model = PretrainedKobe(KobeConfig("baseline"), backbone, Labels([], []))
    spellings = PretrainedTokenizer.load(folder / files.TOKENIZER).spellings
    silent = [token >= len(spellings) or not spellings[token] for token in range(FIRST_BYTE, len(model.output.bias))]
    model.output.bias[FIRST_BYTE:][torch.tensor(silent)] += _SPECIAL_TOKEN_BIAS
    save_file({name: weight.contiguous() for name, weight in model.state_dict().items()}, weights)


def _decoder_prompt(backbone: Any, tokenizer: Any) -> list[int]:
    """Returns what a backbone's decoder reads before a text, such as mBART-50's end token and language code."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    read = backbone.prepare_decoder_input_ids_from_labels(labels=torch.tensor([sample["input_ids"]]))
    return read[0, : 1 + sample["special_tokens_mask"].index(0)].tolist()


def untrained(config: KobeConfig, folder: Path, labels: Labels) -> PretrainedKobe:
    """Builds the model that `copy_backbone` described in this folder, still without its weights."""
    settings = read_json(folder / files.BACKBONE)
    settings |= {name: config.dropout for name in ("dropout", "dropout_rate") if name in settings}
    settings |= {name: 0.0 for name in settings if name.endswith("layerdrop")}  # DDP needs every layer at every step.
    return PretrainedKobe(config, hub.new_encoder_decoder(settings), labels)
