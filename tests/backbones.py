"""Builds Hugging Face encoder-decoders that are small enough to make on the spot."""

import io
import re
import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from modeling.manifest import write_json
from workflows.products.demo_data import ASPECTS, AUDIENCES, CRAFTS

FAMILIES = ["t5", "flan-t5", "bart", "chinese-bart", "mt5", "mbart", "mbart-50"]

_WORDS = "red navy green grey black cream jacket backpack cap waistcoat satchel A brand of goods made with"
_TEXTS = [_WORDS, *ASPECTS.values(), *AUDIENCES.values(), " ".join([*CRAFTS, *CRAFTS.values()])]
_CHINESE = "电池容量，约为英寸屏幕。纯棉恤（比例）颜色：红"
_BART_SIZES = {
    f"{half}_{name}": size
    for half in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 32}.items()
}


def write_backbone(folder, family):
    """Writes a model of one of the families into a folder, and returns the folder."""
    if family == "chinese-bart":
        return _write_chinese_bart(folder)
    if family in ("mt5", "mbart", "mbart-50"):
        return _write_multilingual(folder, family)

    import transformers

    specials = ["<pad>", "</s>", "<unk>", "<s>"]
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if family == "bart":
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            decoders.ByteLevel(),
        )
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.train_from_iterator(_TEXTS, trainers.BpeTrainer(special_tokens=specials, show_progress=False))
    template = "<s> $A </s>" if family == "bart" else "$A </s>"
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=[("</s>", 1), ("<s>", 3)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    common = {"vocab_size": tokenizer.get_vocab_size() + 3, "d_model": 32, "pad_token_id": 0, "eos_token_id": 1}
    if family == "bart":
        config = transformers.BartConfig(
            **common, **_BART_SIZES, decoder_start_token_id=1, bos_token_id=3, scale_embedding=True, init_std=0.3
        )
    else:
        later = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if family == "flan-t5" else {}
        config = transformers.T5Config(
            **common, d_kv=8, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=0, **later
        )
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def _write_chinese_bart(folder):
    """Writes a BART whose tokenizer is BERT's, in a vocab.txt, like fnlp/bart-base-chinese."""
    import transformers

    alphanumeric = string.ascii_letters + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *alphanumeric, *string.punctuation, *_CHINESE]
    pieces += [*(f"##{each}" for each in alphanumeric), *re.findall(r"\w\w+", " ".join(_TEXTS))]
    vocabulary = list(dict.fromkeys(pieces))
    tokens = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 3}
    config = transformers.BartConfig(vocab_size=len(vocabulary), d_model=32, init_std=0.3, **_BART_SIZES, **tokens)
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer", "do_lower_case": False})
    return folder


def _write_multilingual(folder, family):
    """Writes an mT5 or an mBART as the hub has them: with an old config, and a SentencePiece model for a tokenizer."""
    import sentencepiece
    import transformers

    is_t5 = family == "mt5"
    specials = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "byte_fallback": True}
    specials |= {"user_defined_symbols": ["▁<extra_id_0>"]}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*_TEXTS, _CHINESE]),
        model_writer=(learnt := io.BytesIO()),
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **(specials if is_t5 else {}),
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=learnt.getvalue()).get_piece_size()

    if is_t5:
        settings = {"d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "feed_forward_proj": "gated-gelu"}
        settings |= {"vocab_size": pieces + 12, "decoder_start_token_id": 0, "tie_word_embeddings": False}
        settings |= {"model_type": "mt5", "tokenizer_class": "T5Tokenizer"}
        tokenizer = {"extra_ids": 0}
    else:
        languages = 52 if family == "mbart-50" else 25
        settings = _BART_SIZES | {"vocab_size": pieces + languages + 2, "scale_embedding": True, "init_std": 0.3}
        settings |= {"model_type": "mbart", "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
        tokenizer = {}
        if family == "mbart-50":  # The first mBART has no token to start from, since it starts from a language's code.
            settings |= {"decoder_start_token_id": 2, "tokenizer_class": "MBart50Tokenizer"}
    settings |= {"d_model": 48, "is_encoder_decoder": True}

    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(transformers.AutoConfig.for_model(**settings))
    if is_t5:
        model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
    model.save_pretrained(folder)
    write_json(folder / "config.json", settings)
    write_json(folder / "tokenizer_config.json", tokenizer)
    (folder / ("spiece.model" if is_t5 else "sentencepiece.bpe.model")).write_bytes(learnt.getvalue())
    return folder
