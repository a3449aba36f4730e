"""The device's side of the protocol: mask, post, restore. It needs no JAX."""

import contextlib
import functools
import http.client
import json
import logging
import ssl
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import Any

from debias_jax.config.serve import check_token, is_loopback
from debias_jax.corpus.record import Entity, Record
from debias_jax.errors import InputError
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.masking import check_types, mask

logger = logging.getLogger(__name__)

# The caller can mend these. Any other status is the server's, or the network's, to mend.
_CALLERS_FAULT = {401, 403, 413, 422}


class Client:
    """Tags text on a `debias-jax serve` server, and keeps the listed names on this side.

        client = Client("http://127.0.0.1:8000", PersonalDB.load("contacts.vcf"))
        client.tag("call oona").entities

    It may be shared between threads. It uses no proxy and follows no redirect, so text and token
    go only to `url`.

    Args:
        token: The server's bearer token, if it has one.
        timeout: Seconds to wait for a connection, and for the server to go on with its answer.
    """

    def __init__(
        self,
        url: str,
        personal_db: PersonalDB | None = None,
        *,
        token: str | None = None,
        timeout: float = 10.0,
    ) -> None:
        address = _address(url)
        if not timeout > 0:
            raise InputError(f"timeout={timeout} is too small. Give a number of seconds above 0.")
        self.personal_db = personal_db
        self._url, self._path, self._timeout = url.rstrip("/"), address.path.rstrip("/"), timeout
        self._placeholder_types: frozenset[str] = frozenset()
        self._headers = {"Content-Type": "application/json"}
        self._connect = functools.partial(http.client.HTTPConnection, address.netloc)
        if address.scheme == "https":
            self._connect = functools.partial(
                http.client.HTTPSConnection, address.netloc, context=ssl.create_default_context()
            )
        elif not is_loopback(address.hostname or ""):
            logger.warning("%s is not encrypted, so text and token can be read on the way.", url)
        if token is not None:
            check_token(token)
            self._headers["Authorization"] = f"Bearer {token}"

    def tag(self, text: str | Record) -> Record:
        """Returns the text with its entities, as `Tagger.tag` does.

        Raises:
            InputError: The token, the text's size or the list's types were refused.
            TimeoutError: The server did not answer in time.
            ConnectionError: The server is out of reach, busy or broken.
        """
        if not isinstance(text, str | Record):
            raise InputError(f"tag() was given a {type(text).__name__}. Give a str or a Record.")
        masked = mask(text if isinstance(text, Record) else Record(text), self.personal_db)
        self._check_types()
        # A lone surrogate has no UTF-8. Its stand-in is also one character, so offsets hold.
        body = json.dumps(masked.request.to_json(), ensure_ascii=False).encode("utf-8", "replace")
        reply = self._call("POST", "/v1/tag", body)
        with self._reading_reply():
            return masked.restore(
                Entity(
                    fields["start"],
                    fields["end"],
                    fields["type"],
                    score=fields.get("score"),
                    concepts=tuple(fields.get("concepts", ())),
                )
                for fields in reply["entities"]
            )

    def tag_all(self, texts: Iterable[str | Record]) -> Iterator[Record]:
        """Tags each text in turn."""
        if isinstance(texts, str):
            raise InputError("tag_all() was given one text. Give a list, or call tag().")
        return map(self.tag, texts)

    def __repr__(self) -> str:
        return f"Client({self._url!r}, {self.personal_db!r})"

    def _check_types(self) -> None:
        listed = frozenset() if self.personal_db is None else self.personal_db.types
        if not listed <= self._placeholder_types:
            health = self._call("GET", "/health")
            with self._reading_reply():
                self._placeholder_types = frozenset(health["placeholder_types"])
            check_types(listed, self._placeholder_types)

    def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        try:
            with contextlib.closing(self._connect(timeout=self._timeout)) as connection:
                connection.request(method, self._path + path, body, self._headers)
                response = connection.getresponse()
                content = response.read()
        except TimeoutError:
            raise TimeoutError(
                f"{self._url}: no answer within {self._timeout:g} seconds. "
                "Check the server, or raise `timeout`."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise ConnectionError(
                f"{self._url}: cannot reach the server ({error}). Check that it is running."
            ) from None
        if response.status == 200:
            with self._reading_reply():
                return json.loads(content)
        kind = InputError if response.status in _CALLERS_FAULT else ConnectionError
        raise kind(f"{self._url}: HTTP {response.status}: {_cause(response, content)}")

    @contextlib.contextmanager
    def _reading_reply(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError):
            raise ConnectionError(
                f"{self._url}: the reply is not one of `debias-jax serve`. Check the address."
            ) from None


def _address(url: str) -> urllib.parse.SplitResult:
    with contextlib.suppress(ValueError):
        address = urllib.parse.urlsplit(url)
        extras = "@" in address.netloc or address.query or address.fragment
        # Reading the port raises ValueError unless it is a number.
        if (
            address.scheme in ("http", "https")
            and address.hostname
            and address.port != 0
            and not extras
        ):
            return address
    # It is not quoted, since it may hold a password.
    raise InputError("the URL is no server's address. Give one such as http://127.0.0.1:8000.")


def _cause(response: http.client.HTTPResponse, content: bytes) -> str:
    if 300 <= response.status < 400:
        return "the server redirects, which is never followed. Give its final address."
    if response.status == 404:
        return "there is no `debias-jax serve` here. Give its address, without /v1/tag."
    try:
        return str(json.loads(content)["detail"])
    except (ValueError, TypeError, KeyError):
        return f"{response.reason}."
