"""Real instruction-tuned and entailment models, in this process and behind a real server."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import torch

from modeling import hub
from modeling.errors import PretrainedError
from modeling.kobe import defaults
from modeling.kobe.instruct.chat import Question
from modeling.kobe.instruct.config import InstructConfig
from modeling.kobe.instruct.local import LocalChatModel
from modeling.kobe.instruct.remote import RemoteChatModel
from modeling.kobe.judge import Judge
from modeling.kobe.product import ProductText
from tests.backbones import write_backbone
from tests.support import CPU, needs_model
from workflows.cluster.ports import free_port

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = [{"role": "system", "content": "Answer in one word."}]
QUESTIONS = [Question("What is the capital of France?"), Question("Name a colour, any colour that you like best.")]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def local():
    with pytest.MonkeyPatch.context() as patch:  # Rounding in bfloat16 would depend on the batch.
        patch.setattr("modeling.kobe.instruct.local.fastest_type", lambda device: torch.float32)
        return LocalChatModel(hub.locate(SMALL), CPU)


@needs_model(SMALL)
def test_packed_chats_get_the_replies_of_transformers_own_generate(local, monkeypatch):
    model, tokenizer = hub.load_chat_model(hub.locate(SMALL)).float(), hub.load_tokenizer(hub.locate(SMALL))

    def plain(question):
        chat = [*OPENING, {"role": "user", "content": question.text}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        written = model.generate(**prompt, max_new_tokens=12, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        return tokenizer.decode(written, skip_special_tokens=True)

    expected = list(map(plain, QUESTIONS))
    for _ in range(2):  # The second time, the opening comes from the cache.
        assert [reply.text for reply in local.replies(OPENING, QUESTIONS, 12)] == expected

    # Now later chats take over the slots of those that have ended, while others go on.
    monkeypatch.setattr("modeling.kobe.instruct.local._CHATS_AT_ONCE", 2)
    order = [1, 0, 0, 1, 0]
    replies = local.replies(OPENING, [QUESTIONS[at] for at in order], 12)
    assert [reply.text for reply in replies] == [expected[at] for at in order]


@needs_model(SMALL)
def test_a_sample_depends_on_its_seed_and_not_on_its_batch(local):
    samples = [Question("Write a line about a hat.", 1.0, seed) for seed in range(3)]
    together = local.replies(OPENING, samples, 12)
    assert together[1] == local.replies(OPENING, samples[1:2], 12)[0]
    assert len(set(together)) > 1


@needs_model(SMALL)
def test_a_model_in_int8_gives_the_same_answer():
    assert "Paris" in LocalChatModel(hub.locate(SMALL), CPU, int8=True).replies(OPENING, QUESTIONS[:1], 12)[0].text


@needs_model(SMALL)
def test_a_template_that_states_the_date_gives_the_same_reply_on_any_day(tmp_path):
    def reply(name, day):
        folder = shutil.copytree(hub.locate(SMALL), tmp_path / name, copy_function=os.symlink)
        tokenizer = hub.load_tokenizer(folder)
        (folder / "chat_template.jinja").write_text(f"Today is {day}.\n{tokenizer.chat_template}")
        return LocalChatModel(folder, CPU).replies(OPENING, [Question("What is the date today?")], 12)

    assert reply("asking", "{{ strftime_now('%d %B %Y') }}") == reply("fixed", "1 January 2026")


def test_a_model_that_cannot_chat_is_refused(tmp_path):
    with pytest.raises(PretrainedError, match="no chat template"):
        LocalChatModel(write_backbone(tmp_path / "t5", "flan-t5"), CPU)


@needs_model(SMALL)
def test_a_real_server_gives_the_same_reply(local):
    port, folder = free_port(), str(hub.locate(SMALL))
    flags = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([Path(sys.executable).with_name("transformers"), "serve", folder, *flags]) as server:
        try:
            while not _is_up(port):
                assert server.poll() is None
                time.sleep(0.5)
            remote = RemoteChatModel(f"http://127.0.0.1:{port}/v1", InstructConfig(served_model=folder, concurrency=1))
            assert remote.replies(OPENING, QUESTIONS, 12) == local.replies(OPENING, QUESTIONS, 12)
        finally:
            server.terminate()


def _is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@needs_model(defaults.JUDGES[False])
def test_the_judge_tells_what_follows_from_what_does_not():
    texts = ["The shirt is red.", "The shirt is made in Peru.", "The shirt is blue.", ""]
    judged = Judge(defaults.JUDGES[False], torch.device("cpu")).judge([ProductText("Red shirt")] * 4, texts)
    assert judged == [(1, 0, 0), (1, 1, 0), (1, 1, 1), (0, 0, 0)]
