"""Keeps a text in the queue for each item and audience, in step with the items' facts."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from modeling.kobe.product import ProductText
from modeling.nrms.catalogue import Article
from serve.db.descriptions import DescriptionStore
from serve.products.describer import Describer
from serve.review.facts import product_of
from serve.review.schemas import Product, StoredText, Verdict
from serve.schemas import DescribeRequest

_WRITTEN_AT_ONCE = 8  # So few are lost to an interruption, and an editor soon has some to read.


@dataclass(frozen=True)
class Drafter:
    """Writes drafts with one model. `counts` tallies what it has stored."""

    store: DescriptionStore
    describer: Describer
    audiences: Sequence[str] = ()  # Every item also gets a text for anyone.
    approves_ok: bool = False
    rewrites_rejected: bool = False
    counts: Counter[str] = field(default_factory=lambda: Counter(written=0, returned=0, approved=0))

    def update(self, articles: Sequence[Article]) -> None:
        """Writes what these items lack, and returns to the queue each text whose facts have changed."""
        stored: dict[str, dict[str, StoredText]] = defaultdict(dict)
        for text in self.store.of_items([article.id for article in articles]):
            stored[text.item][text.audience] = text

        due, suiting = [], {}
        for article in articles:
            product = product_of(article)
            audiences = list(dict.fromkeys(["", *self.audiences, *stored[article.id]]))
            own_audiences = self._suited(article, product, audiences[1:])
            for audience in audiences:
                text = stored[article.id].get(audience) or _blank(article.id, audience, product)
                if text.suits != (audience in own_audiences):
                    text.suits = suiting[text.number] = not text.suits
                if self._needs_draft(text, product):
                    due.append(text.model_copy(update={"product": product}))
                elif text.product != product:
                    self._return(text, product)
                elif self._passes_the_rule(text):
                    self._save(text)
        self.store.annotate("suits", suiting)
        for start in range(0, len(due), _WRITTEN_AT_ONCE):
            self._write(due[start : start + _WRITTEN_AT_ONCE])

    def _needs_draft(self, text: StoredText, product: Product) -> bool:
        if text.state == "rejected":
            return self.rewrites_rejected or text.product != product
        return not text.number or (text.product != product and not (text.approved_for or text.edited))

    def _passes_the_rule(self, text: StoredText) -> bool:
        """Tells whether the rule approves a text. It never overrules an editor, nor approves for a second time."""
        is_new = text.state == "pending" and not (text.approved_for or text.decided_by)
        is_ok = text.verdict is not None and text.verdict.status == "ok" and not text.verdict.fallback
        return self.approves_ok and is_new and is_ok

    def _suited(self, article: Article, product: Product, audiences: Sequence[str]) -> set[str]:
        """Returns the audiences that the item's category, tags or facts name, or else the model's guess."""
        names = {each.casefold() for each in (article.category, *article.tags, *_as_text(product).values)}
        if named := {audience for audience in audiences if audience.casefold() in names}:
            return named
        classifier = self.describer.classifiers.get("source.user_category")
        return set(classifier.classify([_as_text(product).source])) if classifier and audiences else set()

    def _write(self, due: Sequence[StoredText]) -> None:
        requests = [
            DescribeRequest(**text.product.model_dump(), user_category=text.audience or None, seed=text.version)
            for text in due
        ]
        for old, answer in zip(due, self.describer.answer(requests), strict=True):
            new = StoredText(
                **old.model_dump(include={"number", "item", "audience", "version", "decided_by", "product", "suits"}),
                text="",
                verdict=Verdict(status="none", warnings=answer.warnings),
                model=answer.model.label,
                written=time.time(),
            )
            if answer.descriptions:
                new.text, new.verdict = answer.descriptions[0].text, Verdict(**answer.descriptions[0].model_dump())
            if old.state == "rejected" and new.text == old.text:  # It would only have to be rejected again.
                new.state = "rejected"
            self.counts["written"] += self._save(new) and new.state != "rejected"

    def _return(self, text: StoredText, product: Product) -> None:
        """Keeps a text that someone has approved or edited, and checks it against the new facts."""
        (checked,) = self.describer.verify([_as_text(product)], [text.text])
        text.product, text.verdict, text.state = product, Verdict(**checked.model_dump()), "pending"
        self.counts["returned"] += self._save(text)

    def _save(self, text: StoredText) -> bool:
        """Stores a text, approved if the rule allows. If an editor was quicker, the next pass sees what they left."""
        if approved := self._passes_the_rule(text):
            text.state, text.decided_by, text.approved_for = "approved", "rule", text.product
        text.undo = None
        is_saved = self.store.save(text) is not None
        self.counts["approved"] += approved and is_saved
        return is_saved


def _blank(item: str, audience: str, product: Product) -> StoredText:
    return StoredText(item=item, audience=audience, product=product, text="", verdict=None, model="", written=0)


def _as_text(product: Product) -> ProductText:
    return ProductText(product.title, product.attributes)
