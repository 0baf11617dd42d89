"""Times the smaller default chat model over a catalogue's first products, in written tokens a second.

python -m benchmarks.speed.instruct copydesk|int8|transformers|MODEL.gguf CATALOGUE
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
import urllib3

from benchmarks.speed import timing
from modeling import hub
from modeling.kobe import defaults
from modeling.kobe.instruct.chat import ChatModel, Question
from modeling.kobe.instruct.config import InstructConfig
from modeling.kobe.instruct.local import LocalChatModel, fastest_type
from modeling.kobe.instruct.prompt import Brief, opening
from modeling.kobe.instruct.remote import RemoteChatModel
from workflows.cluster.ports import free_port
from workflows.files.context import ReadContext
from workflows.products.readers.discovery import open_products
from workflows.products.readers.rows import product_texts

_PRODUCTS = 8
_BATCH = 8  # A larger batch of whole prompts takes more memory, and is no faster on a CPU.
_SLOTS = 1  # With one slot, llama.cpp needs to read the opening only once. More slots are not measured.
_MAX_TOKENS = 120
_CPU = torch.device("cpu")
FOLDER = hub.locate(defaults.CHAT_MODELS[False][-1])  # The peer would hold the larger one in 12 GB.
_OPENING = opening([], chinese=False)

Writer = Callable[[list[str]], list[str]]


def writer_of(model: ChatModel) -> Writer:
    return lambda briefs: [each.text for each in model.replies(_OPENING, list(map(Question, briefs)), _MAX_TOKENS)]


@contextmanager
def llama_cpp(weights: str) -> Iterator[ChatModel]:
    """Serves the model with llama.cpp. It keeps the opening from one brief to the next."""
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --threads {timing.THREADS} --parallel {_SLOTS} -c 4096"
    with subprocess.Popen(["llama-server", "--model", weights, "--log-disable", *options.split()]) as server:
        try:
            until_loaded = urllib3.Retry(100, status_forcelist=[503], backoff_factor=0.5, backoff_max=0.5)
            urllib3.request("GET", f"http://127.0.0.1:{port}/health", retries=until_loaded)
            yield RemoteChatModel(f"http://127.0.0.1:{port}/v1", InstructConfig(timeout=3600, concurrency=_SLOTS))
        finally:
            server.terminate()


def padded_batches() -> Writer:
    """Writes as Transformers' documentation does, in the type that copydesk picks for this processor."""
    tokenizer = hub.load_tokenizer(FOLDER)
    tokenizer.padding_side = "left"
    model = hub.load_chat_model(FOLDER).to(fastest_type(_CPU))

    def write(briefs: list[str]) -> list[str]:
        chats = [[*_OPENING, {"role": "user", "content": brief}] for brief in briefs]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        outputs = model.generate(**inputs, max_new_tokens=_MAX_TOKENS, do_sample=False)
        return tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return lambda briefs: [text for at in range(0, len(briefs), _BATCH) for text in write(briefs[at : at + _BATCH])]


def main(side: str, catalogue: str) -> None:
    rows = open_products(catalogue, ReadContext()).rows.chunks[0].read().head(_PRODUCTS)
    briefs = [Brief(product).text for product in product_texts(rows)]
    with ExitStack() as stack:
        if side == "transformers":
            write = padded_batches()
        elif side.endswith(".gguf"):
            write = writer_of(stack.enter_context(llama_cpp(side)))
        else:
            write = writer_of(LocalChatModel(FOLDER, _CPU, int8=side == "int8"))
        start = time.perf_counter()
        texts = write(briefs)
        seconds = time.perf_counter() - start
    print(texts[0], file=sys.stderr)  # This shows that the side writes sense.
    tokens = hub.load_tokenizer(FOLDER)(texts, add_special_tokens=False)["input_ids"]
    timing.report({"tokens": sum(map(len, tokens)) / seconds})


if __name__ == "__main__":
    main(*sys.argv[1:])
