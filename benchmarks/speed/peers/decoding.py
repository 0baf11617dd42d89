"""Times Transformers and CTranslate2 on one plain model. Run `transformers`, then `convert`, then a precision.

python -m benchmarks.speed.peers.decoding transformers|convert|float32|int8 FOLDER
"""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.speed import timing

_PAD, _END, _UNKNOWN = 1, 2, 3


def transformers_rates(folder: Path) -> dict[str, float]:
    """Saves a random model in the folder, and returns its tokens a second under Transformers for each search."""
    import torch
    from transformers import MBartConfig, MBartForConditionalGeneration

    torch.manual_seed(0)
    torch.set_num_threads(timing.THREADS)
    config = MBartConfig(
        vocab_size=timing.VOCABULARY,
        d_model=timing.WIDTH,
        activation_function="relu",
        normalize_before=True,  # This setting and the next tell CTranslate2's converter what the model does.
        tokenizer_class="Numbers",
        decoder_start_token_id=_END,
        forced_eos_token_id=None,
        encoder_layers=timing.LAYERS,
        encoder_attention_heads=timing.HEADS,
        encoder_ffn_dim=timing.FEED_FORWARD,
        decoder_layers=timing.LAYERS,
        decoder_attention_heads=timing.HEADS,
        decoder_ffn_dim=timing.FEED_FORWARD,
    )
    model = MBartForConditionalGeneration(config).eval()
    inputs = torch.tensor(timing.decoding_inputs())
    model.save_pretrained(folder / "plain")

    @torch.inference_mode()
    def decode(beams: int) -> list[int]:
        outputs = model.generate(inputs, num_beams=beams, min_new_tokens=timing.STEPS, max_new_tokens=timing.STEPS)
        return [len(output) - 1 for output in outputs]

    return timing.decoding_rates(decode, repeats=3)


def convert(folder: Path) -> dict[str, float]:
    """Converts the saved model to CTranslate2's format. It has no figures to report."""
    from ctranslate2.converters import TransformersConverter

    class Converter(TransformersConverter):
        def load_tokenizer(self, *_: Any, **__: Any) -> Any:
            """Returns a stand-in tokenizer. The model is random, so a token's name is its number."""
            names = {"bos_token": "0", "pad_token": str(_PAD), "eos_token": str(_END), "unk_token": str(_UNKNOWN)}
            vocabulary = {str(token): token for token in range(timing.VOCABULARY)}
            return SimpleNamespace(get_vocab=lambda: vocabulary, **names)

    Converter(str(folder / "plain")).convert(str(folder / "converted"), force=True)
    return {}


def ctranslate2_rates(folder: Path, precision: str) -> dict[str, float]:
    """Returns the converted model's tokens a second under CTranslate2 for each search."""
    # Only converting needs these two libraries, and their memory would count against CTranslate2.
    sys.modules["torch"] = sys.modules["transformers"] = None
    from ctranslate2 import Translator

    translator = Translator(str(folder / "converted"), compute_type=precision, intra_threads=timing.THREADS)
    inputs = [list(map(str, row)) for row in timing.decoding_inputs()]
    limits = {"min_decoding_length": timing.STEPS, "max_decoding_length": timing.STEPS}

    def decode(beams: int) -> list[int]:
        return [len(each.hypotheses[0]) for each in translator.translate_batch(inputs, beam_size=beams, **limits)]

    return timing.decoding_rates(decode)


if __name__ == "__main__":
    side = sys.argv[1]
    folder = Path(sys.argv[2])
    if side == "transformers":
        timing.report(transformers_rates(folder))
    elif side == "convert":
        timing.report(convert(folder))
    else:
        timing.report(ctranslate2_rates(folder, precision=side))
