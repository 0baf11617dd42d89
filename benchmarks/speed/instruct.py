"""Times the smaller default chat model over a catalogue's first products, in written tokens a second.

python -m benchmarks.speed.instruct copydesk|int8|transformers CATALOGUE
"""

import sys
import time
from collections.abc import Callable

import torch

from benchmarks.speed import timing
from modeling import hub
from modeling.kobe import defaults
from modeling.kobe.instruct.chat import Question
from modeling.kobe.instruct.local import LocalChatModel, fastest_type
from modeling.kobe.instruct.prompt import Brief, opening
from workflows.files.context import ReadContext
from workflows.products.readers.discovery import open_products
from workflows.products.readers.rows import product_texts

_PRODUCTS = 16
_BATCH = 8  # A larger batch of whole prompts takes more memory, and is no faster on a CPU.
_MAX_TOKENS = 120
_CPU = torch.device("cpu")
_FOLDER = hub.locate(defaults.CHAT_MODELS[False][-1])  # The peer would hold the larger one in 12 GB.
_OPENING = opening([], chinese=False)

Writer = Callable[[list[str]], list[str]]


def ours(int8: bool) -> Writer:
    model = LocalChatModel(_FOLDER, _CPU, int8)
    return lambda briefs: [each.text for each in model.replies(_OPENING, list(map(Question, briefs)), _MAX_TOKENS)]


def padded_batches() -> Writer:
    """Writes as Transformers' documentation does, in the type that copydesk picks for this processor."""
    tokenizer = hub.load_tokenizer(_FOLDER)
    tokenizer.padding_side = "left"
    model = hub.load_chat_model(_FOLDER).to(fastest_type(_CPU))

    def write(briefs: list[str]) -> list[str]:
        chats = [[*_OPENING, {"role": "user", "content": brief}] for brief in briefs]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        outputs = model.generate(**inputs, max_new_tokens=_MAX_TOKENS, do_sample=False)
        return tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return lambda briefs: [text for at in range(0, len(briefs), _BATCH) for text in write(briefs[at : at + _BATCH])]


def main(side: str, catalogue: str) -> None:
    rows = open_products(catalogue, ReadContext()).rows.chunks[0].read().head(_PRODUCTS)
    briefs = [Brief(product).text for product in product_texts(rows)]
    write = padded_batches() if side == "transformers" else ours(int8=side == "int8")
    start = time.perf_counter()
    texts = write(briefs)
    seconds = time.perf_counter() - start
    tokens = hub.load_tokenizer(_FOLDER)(texts, add_special_tokens=False)["input_ids"]
    timing.report({"tokens": sum(map(len, tokens)) / seconds})


if __name__ == "__main__":
    main(*sys.argv[1:])
