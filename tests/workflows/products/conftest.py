from dataclasses import dataclass, field

import pytest

from serve.schemas import Claim, DescribeRequest, DescribeResponse, Description


@dataclass
class Writer:
    """Answers by the title: a "doubtful" or "odd" product needs review, a "blank" one gets no text, others are ok."""

    requests: list[DescribeRequest] = field(default_factory=list)
    text: str = "New {}."

    def titles(self):
        """Gives the titles that were described since the last call."""
        titles = [request.title for request in self.requests]
        self.requests.clear()
        return titles

    def describe(self, request):
        self.requests.append(request)
        if "blank" in request.title:
            return []
        doubts = [Claim(kind="contradiction", text="red", source="colour: navy")] if "doubtful" in request.title else []
        warnings = ["A keyword is missing."] if "odd" in request.title.split() else []
        description = Description(
            text=self.text.format(request.title),
            unsupported=doubts,
            fallback="listed" in request.title,
            warnings=warnings,
            status="review" if doubts or warnings else "ok",
            claims=[Claim(kind="detail", text="New", source="title")],
            bullets=["Light & warm", "Two pockets"][: request.bullets],
            seo_title=f"Buy {request.title}" if request.seo else None,
            meta_description="Ships today." if request.seo else None,
        )
        return [description]


@pytest.fixture
def writer(monkeypatch):
    """Stands in for the decoding of every KOBE model."""
    writer = Writer()

    def answer(describer, requests, given_facts=None):
        return [
            DescribeResponse(
                descriptions=found,
                status=found[0].status if found else "none",
                warnings=[] if found else ["No text could be written."],
                facts=[],
                aspect=None,
                user_category=None,
                guessed=[],
                model=describer.identity,
            )
            for found in map(writer.describe, requests)
        ]

    monkeypatch.setattr("serve.products.describer.Describer.answer", answer)
    return writer


@pytest.fixture
def predict(cli, kobe_bundle, writer, tmp_path):
    """Runs `predict` with the stand-in writer, on a file with this content."""

    def run(content, *flags, data="shop.csv", output="out.csv"):
        (tmp_path / data).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("predict", kobe_bundle, "--data", tmp_path / data, "--output", tmp_path / output, *flags)

    return run
