"""Calls a model that runs in another Ray Serve deployment."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any

from ray.exceptions import RayActorError
from ray.serve.exceptions import BackPressureError, RayServeException
from ray.serve.handle import DeploymentHandle

from serve.errors import UnavailableError
from serve.runtime.batching import OVERLOADED
from serve.schemas import ModelCard

_CARD_TIMEOUT_S = 5
_REST_AFTER_REFUSAL_S = 0.1


class RemoteBackend:
    """A backend that passes requests on to the describer's deployment."""

    def __init__(self, handle: DeploymentHandle) -> None:
        self._handle = handle
        self._refused_at = -math.inf
        self._card: ModelCard | None = None

    async def answer(self, requests: Sequence[Any]) -> list[Any]:
        # A call takes the recommender's time even if it is refused, so a full describer is left alone for a moment.
        if time.monotonic() - self._refused_at >= _REST_AFTER_REFUSAL_S:
            answers = await _result(self._handle.answer.remote(requests), timeout=None)
            if answers is not None:
                return answers
            self._refused_at = time.monotonic()
        raise UnavailableError(OVERLOADED)

    async def card(self) -> ModelCard:
        """Returns the model's card. A describer that is only busy is still ready, so its last card is used."""
        self._card = await _result(self._handle.card.remote(), _CARD_TIMEOUT_S) or self._card
        if self._card is None:
            raise UnavailableError(OVERLOADED)
        return self._card


async def _result(call: Any, timeout: float | None) -> Any:
    """Awaits a call to the deployment, and returns None if too many calls are waiting."""
    try:
        async with asyncio.timeout(timeout):
            return await call
    except BackPressureError:
        return None
    except (TimeoutError, RayActorError, RayServeException):
        call.cancel()
        raise UnavailableError("The model is starting or restarting. Try again shortly.") from None
