"""Where the server listens, and what it accepts."""

import dataclasses
import ipaddress
import os
import re

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

TOKEN_VARIABLE = "DEBIAS_JAX_TOKEN"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServeOptions(Settings):
    """The flags of `serve`. A server that others can reach is refused without a token."""

    host: str = setting("127.0.0.1", "Address to listen on. Any but loopback needs a token.")
    port: int = setting(8000, "Port to listen on; 0 takes a free one.", minimum=0, maximum=65535)
    token: str | None = setting(
        None,
        f"Bearer token that requests must carry. Prefer the environment variable {TOKEN_VARIABLE}, "
        "which other users cannot see in the list of processes.",
    )
    max_body_bytes: int = setting(262_144, "A larger request body gets 413.", minimum=1)
    max_queue: int = setting(
        256, "How many requests may wait for the model. One more gets 429.", minimum=1
    )
    cors_origins: tuple[str, ...] = setting(
        (), "Origins whose web pages may call the server, such as https://app.example.com, or *."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for origin in self.cors_origins:
            if not re.fullmatch(r"\*|[A-Za-z][\w+.-]*://[\w.:\[\]-]+", origin, re.ASCII):
                raise InputError(
                    f"--cors_origins={origin} is no origin. Give a scheme, a host and any port, "
                    "with no path or final slash, such as http://localhost:3000. * allows all."
                )
        if self.token is None:
            object.__setattr__(self, "token", os.environ.get(TOKEN_VARIABLE) or None)
        if self.token is not None:
            check_token(self.token)
        elif not is_loopback(self.host):
            raise InputError(
                f"--host={self.host} lets other machines in, so it needs a token. "
                f"Set {TOKEN_VARIABLE} or --token."
            )


def check_token(token: str) -> None:
    """Raises `InputError`, without quoting the token, unless it can stand in an HTTP header."""
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("the token is empty, or has a space or a character outside ASCII.")


def is_loopback(host: str) -> bool:
    """Says whether only this machine can reach the host."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
