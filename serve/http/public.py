"""What a web page may do with the public key, and the signed ids that keep its visitors apart."""

import hmac
import os
import re
import secrets
from dataclasses import dataclass, field
from typing import TypeVar

from starlette.exceptions import HTTPException

from serve.errors import UnprotectedError
from serve.http.key import VARIABLE, ApiKey
from serve.news.schemas import Click
from serve.schemas import Candidate, RecommendRequest

KEY = "COPYDESK_PUBLIC_KEY"
ORIGINS = "COPYDESK_ORIGINS"
SECRET = "COPYDESK_USER_SECRET"
RATE = "COPYDESK_PUBLIC_RATE"

ROUTES = ("/v1/recommend", "/v1/clicks", "/v1/clicks/batch", "/v1/visitors")

_ORIGIN = re.compile(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")  # A browser leaves it out of `Origin`.
_SHORTEST_SECRET = 16
_MOST_ITEMS = 100
_MOST_CLICKS = 20

_Body = TypeVar("_Body", RecommendRequest, Click)


@dataclass(frozen=True)
class PublicAccess:
    """The public key, with the origins that may use it and the requests that each address gets in a minute."""

    key: ApiKey
    origins: tuple[str, ...]
    secret: bytes = field(repr=False)
    rate: int = 120

    @classmethod
    def from_environment(cls) -> "PublicAccess | None":
        if not (key := ApiKey.from_environment(KEY)):
            return None
        if ApiKey.from_environment() in (None, key):
            raise UnprotectedError(f"Every visitor sees {KEY}. Set {VARIABLE} too, and to another key.")
        secret = os.environ.get(SECRET, "").strip()
        if len(secret) < _SHORTEST_SECRET or ApiKey.of(secret) == key:
            raise UnprotectedError(
                f"{KEY} needs {SECRET}, which signs users' ids. Set it to {_SHORTEST_SECRET} or more random characters."
            )
        if not re.fullmatch("[1-9][0-9]{0,8}", rate := os.environ.get(RATE) or str(cls.rate)):
            raise UnprotectedError(f"{RATE} is {rate}. Give the requests that one address may send in a minute.")
        return cls(key, _origins(os.environ.get(ORIGINS, "")), secret.encode(), int(rate))

    def sign(self, user: str) -> str:
        return f"{user}.{hmac.new(self.secret, user.encode(), 'sha256').hexdigest()}"

    def new_visitor(self) -> str:
        return self.sign(f"visitor-{secrets.token_hex(16)}")

    def recommendation(self, request: RecommendRequest) -> RecommendRequest:
        """Returns a page's request with its user's plain id, or refuses it."""
        if max(request.n or 0, len(request.history), len(request.candidates or []), len(request.pin)) > _MOST_ITEMS:
            raise _refusal(f"have more than {_MOST_ITEMS} in `n`, `history`, `candidates` or `pin`")
        if any(isinstance(each, Candidate) for each in request.candidates or []):
            raise _refusal("give a candidate a title")  # It would go into the log, and be trained on.
        if request.explain:
            raise _refusal("ask for `explain`")  # It would show the headline of any id, even an embargoed one.
        return self._verified(request)

    def clicks(self, clicks: list[Click]) -> list[Click]:
        """Returns a page's clicks with their users' plain ids, or refuses them."""
        if len(clicks) > _MOST_CLICKS:
            raise _refusal(f"send more than {_MOST_CLICKS} clicks at once")
        if any(click.time for click in clicks):
            raise _refusal("set a click's `time`")
        return list(map(self._verified, clicks))

    def _verified(self, body: _Body) -> _Body:
        if body.user is None:
            return body
        user = body.user.rpartition(".")[0]
        if not (user and hmac.compare_digest(self.sign(user).encode(), body.user.encode())):
            raise HTTPException(403, f"user: the id is not signed with {SECRET}. Get one from POST /v1/visitors.")
        return body.model_copy(update={"user": user})


def _refusal(action: str) -> HTTPException:
    return HTTPException(403, f"The public key may not {action}. Send this from your own server, with its key.")


def _origins(text: str) -> tuple[str, ...]:
    origins = [each.rstrip("/") for each in text.lower().replace(",", " ").split()]
    for origin in origins or ["nothing"]:
        if not _ORIGIN.fullmatch(origin):
            raise UnprotectedError(f"{ORIGINS} has {origin}. List the pages' origins, such as https://www.example.com.")
    return tuple(_DEFAULT_PORT.sub(r"\1\2", origin) for origin in origins)
