"""CRC-32C checksums, by which a damaged model is refused before it can tag wrongly.

A folder lists those of its parts in `checksums.json`. What is not listed is not checked, so models
that were saved without checksums load.
"""

import json
from pathlib import Path
from typing import BinaryIO

import google_crc32c

from debias_jax.errors import InputError
from debias_jax.storage.hub import SAFETENSORS, ModelFiles

LIST = "checksums.json"


def verify(part: Path) -> None:
    """Raises unless a file or folder is as it was when sealed."""
    listing = part.with_name(LIST)
    if not listing.exists():
        return
    for name, expected in json.loads(listing.read_bytes())["crc32c"].get(part.name, {}).items():
        with (part.parent / name).open("rb") as stream:
            if _crc(stream) != expected:
                raise InputError("this is damaged. Copy it again.", part.parent / name)


def verify_hf(files: ModelFiles) -> None:
    """Raises if a Hugging Face export of ours is damaged."""
    if not (path := files.find(SAFETENSORS)):
        return
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        expected = json.loads(stream.read(size)).get("__metadata__", {}).get("crc32c")
        if expected and _crc(stream) != expected:
            raise InputError("this is damaged. Copy it again.", path)


def _crc(stream: BinaryIO) -> str:
    value = 0
    while chunk := stream.read(2**20):
        value = google_crc32c.extend(value, chunk)
    return f"{value:08x}"
