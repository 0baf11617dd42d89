"""Finds aspects from seed words. A classifier learns from the texts that the seeds settle, and so widens the seeds."""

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
    """Reads a YAML file that gives two or more aspects their seed words."""
    try:
        seeds = yaml.load(file.read(), yaml.BaseLoader)  # With this loader every word stays text, even "no".
    except yaml.YAMLError:
        seeds = None

    lists = seeds.values() if isinstance(seeds, dict) else ()
    if len(lists) < 2 or not all(map(_is_word_list, lists)):
        raise InputError(
            f"{file} must give two or more aspects their seed words. Write lines like `fit: [slim, loose]`."
        )
    return seeds


def _is_word_list(words: object) -> bool:
    return isinstance(words, list) and bool(words) and all(isinstance(word, str) and word for word in words)


class AspectLabeller:
    """Labels descriptions with aspects, by seed words and by a classifier that is fitted to their labels."""

    def __init__(self, seeds: Seeds, descriptions: Sequence[str]) -> None:
        self._patterns = {aspect: re.compile(any_of(map(fold, words))) for aspect, words in seeds.items()}
        self._classifier = fit_classifier(descriptions, list(map(self._by_seeds, descriptions)))

    def label(self, descriptions: Sequence[str]) -> list[str | None]:
        """Returns each description's aspect. The seeds decide where one aspect leads, and the classifier elsewhere."""
        found = list(map(self._by_seeds, descriptions))
        if not self._classifier:
            return found
        return [
            aspect or self._classifier.classify([text])[0] for aspect, text in zip(found, descriptions, strict=True)
        ]

    def _by_seeds(self, description: str) -> str | None:
        """Returns the aspect whose seed words occur most often, or None if there is a tie."""
        folded = fold(description)
        counts = [(len(pattern.findall(folded)), aspect) for aspect, pattern in self._patterns.items()]
        counts.sort(reverse=True)
        most, aspect = counts[0]
        next_most, _ = counts[1]
        return aspect if most > next_most else None
