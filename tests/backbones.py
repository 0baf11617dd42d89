"""Builds Hugging Face encoder-decoders that are small enough to make on the spot."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from workflows.products.demo_data import ASPECTS, AUDIENCES, CRAFTS

FAMILIES = ["t5", "flan-t5", "bart"]

_WORDS = "red navy green grey black cream jacket backpack cap waistcoat satchel A brand of goods made with"


def write_backbone(folder, family):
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
    texts = [_WORDS, *ASPECTS.values(), *AUDIENCES.values(), " ".join([*CRAFTS, *CRAFTS.values()])]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(special_tokens=specials, show_progress=False))
    template = "<s> $A </s>" if family == "bart" else "$A </s>"
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=[("</s>", 1), ("<s>", 3)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    common = {"vocab_size": tokenizer.get_vocab_size() + 3, "d_model": 32, "pad_token_id": 0, "eos_token_id": 1}
    if family == "bart":
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
        config = transformers.BartConfig(
            **common, **halves, decoder_start_token_id=1, bos_token_id=3, scale_embedding=True, init_std=0.3
        )
    else:
        later = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if family == "flan-t5" else {}
        config = transformers.T5Config(
            **common, d_kv=8, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=0, **later
        )
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder
