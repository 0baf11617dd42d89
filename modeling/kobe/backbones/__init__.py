"""The networks that KOBE can write with: the paper's Transformer, or a pretrained encoder-decoder."""
