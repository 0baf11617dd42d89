"""The pretrained models that the setting "auto" stands for, by whether the texts are Chinese."""

BACKBONES = {False: "google/flan-t5-small", True: "fnlp/bart-base-chinese"}
# The first chat model that can be had is used.
CHAT_MODELS = {False: ("HuggingFaceTB/SmolLM3-3B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"), True: ("Qwen/Qwen3-1.7B",)}
CHAT_MODEL_FOR_GPUS = "Qwen/Qwen3-4B-Instruct-2507"  # It writes both languages.
JUDGES = {False: "cross-encoder/nli-deberta-v3-xsmall", True: "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"}
