"""Aspects from seed words. A classifier learns from the texts that the seeds settle, and so widens the seeds."""

import re
from collections.abc import Mapping, Sequence

import yaml

from modeling.kobe.guard.lexicon import any_of, fold
from workflows.errors import InputError
from workflows.products.labels.fitting import fit_classifier
from workflows.storage import Location

Seeds = Mapping[str, Sequence[str]]

_SEEDS = {
    "appearance": """时尚 优雅 气质 简约 大气 造型 图案 色彩 美观 复古 可爱 风格 经典 个性 精致 魅力 线条 潮流 点缀 外观
        stylish elegant chic trendy look printed pattern embroidered embellished striped design classic graphic""",
    "texture": """柔软 面料 材质 手感 细腻 亲肤 透气 质感 质地 触感 顺滑 光滑 舒适 纹理 厚实 弹性 轻薄
        soft smooth fabric feel silky breathable texture textured plush cosy cozy knitted woven cushioned""",
    "function": """功能 方便 实用 耐用 防水 防滑 收纳 容量 安全 使用 调节 便捷 清洗 保护 轻松 有效 智能 稳固
        pocket compartment waterproof resistant durable adjustable storage protect easy secured warranty detachable""",
}
SEEDS: Seeds = {aspect: words.split() for aspect, words in _SEEDS.items()}


def read_seeds(file: Location) -> Seeds:
    try:
        seeds = yaml.load(file.read(), yaml.BaseLoader)  # every word stays text, even "no"
    except yaml.YAMLError:
        seeds = None
    lists = seeds.values() if isinstance(seeds, dict) else ()
    if len(lists) < 2 or not all(
        isinstance(ws, list) and ws and all(isinstance(w, str) and w for w in ws) for ws in lists
    ):
        raise InputError(
            f"{file} must give two or more aspects their seed words. Write lines like `fit: [slim, loose]`."
        )
    return seeds


class AspectLabeller:
    def __init__(self, seeds: Seeds, descriptions: Sequence[str]) -> None:
        self._patterns = {aspect: re.compile(any_of(map(fold, words))) for aspect, words in seeds.items()}
        self._classifier = fit_classifier(descriptions, list(map(self._by_seeds, descriptions)))

    def label(self, descriptions: Sequence[str]) -> list[str | None]:
        """The seeds decide where one aspect's clearly lead, and the classifier elsewhere."""
        found = list(map(self._by_seeds, descriptions))
        if not self._classifier:
            return found
        return [
            aspect or self._classifier.classify([text])[0] for aspect, text in zip(found, descriptions, strict=True)
        ]

    def _by_seeds(self, description: str) -> str | None:
        folded = fold(description)
        (most, aspect), (next_most, _), *_ = sorted(
            ((len(p.findall(folded)), a) for a, p in self._patterns.items()), reverse=True
        )
        return aspect if most > next_most else None
