"""Asks a chat model behind an OpenAI-compatible URL, such as that of vLLM, llama.cpp or Ollama."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial

import openai

from modeling.errors import ChatServerError, PretrainedError
from modeling.kobe.instruct.chat import Message, Question, Reply
from modeling.kobe.instruct.config import KEY, InstructConfig

_REST_AFTER_FAILURE_S = 2  # This keeps a dead server from adding its time-outs to each request of a queue.


class RemoteChatModel:
    """A client with a time-out and a bounded number of retries. Its key comes from the environment alone."""

    def __init__(self, url: str, config: InstructConfig) -> None:
        self._url = url
        self._config = config
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PretrainedError(f"{KEY} has characters that a key cannot have. Set it again.")
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=config.timeout, max_retries=config.retries
        )
        self._failure = ""
        self._resting_until = 0.0

    @cached_property
    def name(self) -> str:
        """Returns the name by which the server knows the model: the configured one, or else its only one."""
        if self._config.served_model:
            return self._config.served_model
        with self._explained():
            names = [model.id for model in self._client.models.list().data]
        if len(names) != 1:
            offer = f" It has {', '.join(names[:10])}." if names else ""
            raise PretrainedError(
                f"Say which model of {self._url} to use, with --set instruct.served_model=NAME.{offer}"
            )
        return names[0]

    def replies(self, opening: Sequence[Message], questions: Sequence[Question], max_tokens: int) -> list[Reply]:
        if time.monotonic() < self._resting_until:
            raise ChatServerError(self._failure)
        try:
            ask = partial(self._reply, self.name, opening, max_tokens)
            with ThreadPoolExecutor(self._config.concurrency) as pool:  # After a failure, `map` sends no more.
                return list(pool.map(ask, questions))
        except ChatServerError as error:
            self._failure, self._resting_until = str(error), time.monotonic() + _REST_AFTER_FAILURE_S
            raise

    def _reply(self, name: str, opening: Sequence[Message], max_tokens: int, question: Question) -> Reply:
        with self._explained():
            choice = self._client.chat.completions.create(
                model=name,
                messages=[*opening, {"role": "user", "content": question.text}],  # type: ignore[list-item]
                temperature=question.temperature,
                seed=question.seed % 2**31,
                max_tokens=max_tokens,
            ).choices[0]
            return Reply((choice.message.content or "").rpartition("</think>")[2], choice.finish_reason == "length")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns a failure into a ChatServerError that says what to do, and never holds the key."""
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise ChatServerError(f"{self._url} refused the key. Set {KEY} on every node that writes.") from None
        except openai.APITimeoutError:
            problem = f"{self._url} did not answer within {self._config.timeout:g} s."
            raise ChatServerError(f"{problem} Check that server, or raise instruct.timeout.") from None
        except openai.APIError as error:
            cause = str(error).replace(self._key, "***") if self._key else str(error)
            problem = f"The language model at {self._url} failed: {cause[:300].rstrip('.')}."
            raise ChatServerError(f"{problem} Check that server, and that the URL ends like /v1.") from None
        except (AttributeError, IndexError, TypeError, ValueError):  # The client does not validate what it gets.
            raise ChatServerError(f"{self._url} does not answer as OpenAI's API does. Check the URL.") from None
