"""Converts SmolLM2 for llama.cpp, with 8-bit weights.

python -m benchmarks.speed.peers.to_gguf FOLDER OUTPUT.gguf
"""

import json
import sys
from pathlib import Path

import gguf
from safetensors.torch import load_file

_ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
_TYPE = gguf.GGMLQuantizationType.Q8_0


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder)

    names = gguf.get_tensor_name_map(_ARCHITECTURE, layers)
    for name, stored in load_file(folder / "model.safetensors").items():
        weight = stored.float()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves.
            weight = weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if weight.dim() == 1:
            writer.add_tensor(renamed, weight.numpy())
        else:
            writer.add_tensor(renamed, gguf.quantize(weight.numpy(), _TYPE), raw_dtype=_TYPE)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
