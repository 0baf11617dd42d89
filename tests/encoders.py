"""Builds a Hugging Face encoder that is small enough to make on the spot."""

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from workflows.news.demo_data import headlines


def write_encoder(folder):
    """Writes a tiny encoder. Its weights are random, so titles are alike as far as they share words."""
    import transformers

    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["[PAD]", "[UNK]", "[CLS]"], show_progress=False)
    tokenizer.train_from_iterator([each.title for each in headlines()], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.BertModel(
        transformers.BertConfig(vocab_size=tokenizer.get_vocab_size(), max_position_embeddings=40, **sizes)
    )
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    model.save_pretrained(folder)
    return folder


def small_pretrained(encoder):
    """Returns settings that keep the `pretrained` preset quick."""
    sizes = {"model.heads": 2, "model.head_size": 4, "model.query_size": 4}
    return {"model.encoder": str(encoder), "train.epochs": 2, **sizes}


def reference_vectors(folder, texts):
    """Encodes one text at a time with Transformers alone, as a reference for the fast path."""
    import transformers

    model, tokenizer = (kind.from_pretrained(folder) for kind in (transformers.AutoModel, transformers.AutoTokenizer))
    with torch.no_grad():
        means = [
            model(tokenizer(text, return_tensors="pt")["input_ids"]).last_hidden_state[0].mean(0) for text in texts
        ]
    return torch.nn.functional.normalize(torch.stack(means)).numpy()
