"""Corpora that need no file of the user's: the catalogue's, `tfds:NAME`, and the demo's commands.

A named dataset's files are found on disk, or downloaded once.
"""

import dataclasses
import functools
import gzip
import hashlib
import importlib.resources
import logging
import os
import random
import re
import string
import tomllib
import zlib
from pathlib import Path
from typing import Any

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.files import draft_file
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.split_names import Split
from debias_jax.errors import InputError

_log = logging.getLogger(__name__)

HOST = "https://raw.githubusercontent.com"

_OTHER_CACHE = "Set XDG_CACHE_HOME to a folder that you can write to."
# Seconds to wait for a connection, and then for each part of the answer.
TIMEOUT = (5.0, 20.0)

# Every fourth name of the demo is kept out of training, so that the dev split has unseen ones.
_UNSEEN_EVERY = 4


@dataclasses.dataclass(frozen=True)
class File:
    """One file of a dataset.

    Attributes:
        name: What it is called on disk, such as `train.tsv`.
        path: Where its repository has it.
        hash: `sha256:HEX` or `git:BLOB_ID`, of the uncompressed bytes.
    """

    name: str
    path: str
    hash: str


@dataclasses.dataclass(frozen=True)
class Dataset:
    """One table of `catalogue.toml`, whose header explains the fields."""

    name: str
    labelled_by: str
    licence: str
    repository: str
    commit: str
    files: dict[str, File]
    restricted: bool = False
    dev_one_in: int | None = None

    @property
    def terms(self) -> str:
        """The credit and licence, as users are shown them."""
        return f"labelled by {self.labelled_by}. Licence: {self.licence}"


@functools.cache
def datasets() -> dict[str, Dataset]:
    """Returns every named dataset, in the catalogue's order."""
    return {name: _dataset(name, **table) for name, table in _shipped("catalogue.toml").items()}


def find(name: str) -> Dataset:
    """Returns the dataset of that name, in any letter case and with any punctuation."""
    for dataset in datasets().values():
        if _letters(dataset.name) == _letters(name):
            return dataset
    raise InputError(
        f"--dataset={name} is unknown. Choose from {', '.join(datasets())}, or write tfds:NAME. "
        "For files of your own, use --train, --dev or --test."
    )


@functools.cache
def show_terms(name: str, terms: str, *, restricted: bool = False) -> None:
    """Logs a dataset's terms once, however many of its splits are read."""
    _log.log(logging.WARNING if restricted else logging.INFO, "%s: %s", name, terms)


def split_path(dataset: Dataset, split: Split) -> Path:
    """Returns the split's file: from `DEBIAS_JAX_DATA` if that is set, else from the cache."""
    if folder := os.environ.get("DEBIAS_JAX_DATA"):
        return _own_copy(Path(folder).expanduser(), dataset, dataset.files[split])
    if licence := dataset.files.get("LICENSE"):
        _cached_copy(dataset, licence)
    return _cached_copy(dataset, dataset.files[split])


def address(dataset: Dataset, file: File) -> str:
    """Returns where the file is downloaded from."""
    host = os.environ.get("DEBIAS_JAX_MIRROR") or HOST
    return f"{host.rstrip('/')}/{dataset.repository}/{dataset.commit}/{file.path}"


def cache_folder() -> Path:
    """Returns where downloads are kept."""
    import pooch

    return pooch.os_cache("debias-jax") / "datasets"


def failure(error: Exception) -> str:
    """Says why a request failed, without the layers of repr that `requests` wraps it in."""
    from requests import exceptions

    match error:
        case exceptions.HTTPError(response=response) if response is not None:
            return f"the server answered {response.status_code} {response.reason}"
        case exceptions.ChunkedEncodingError():
            return "the download broke off"
        case exceptions.SSLError():
            return "no secure connection could be made (REQUESTS_CA_BUNDLE adds a certificate)"
        case exceptions.ProxyError():
            return "the proxy cannot be reached or refused the request"
        case exceptions.ConnectionError() | exceptions.Timeout():
            return "the server cannot be reached or has stopped answering"
        case exceptions.MissingSchema() | exceptions.InvalidSchema() | exceptions.InvalidURL():
            return "this is no http:// or https:// address"
    return f"the download failed ({error})"


def load_split(name: str, split: Split, options: ReadOptions) -> list[Record] | None:
    """Returns one split of the datasets that commas join, or None if none has such a split.

    `type_map` and `overlaps` apply. The options that describe the user's own files do not.
    """
    parts = {one: _split_of(one, split, options) for one in name.split(",")}
    if all(part is None for part in parts.values()):
        return None
    return [dataclasses.replace(r, source=one) for one, part in parts.items() for r in part or ()]


def _split_of(name: str, split: Split, options: ReadOptions) -> list[Record] | None:
    if name.lower().startswith("tfds:"):
        from debias_jax.corpus.datasets import tfds

        return tfds.load_split(name.partition(":")[2], split, options)
    dataset = find(name)
    show_terms(dataset.name, dataset.terms, restricted=dataset.restricted)
    one_in = dataset.dev_one_in if split != "test" else None
    path = split_path(dataset, "train" if one_in else split)
    records = read_labelled(
        [str(path)], ReadOptions(type_map=options.type_map, overlaps=options.overlaps)
    )
    if one_in:
        return [record for record in records if _held_out(record, one_in) == (split == "dev")]
    return list(records)


def voice_commands(count: int, *, unseen_names: bool, seed: int) -> list[Record]:
    """Returns `count` different ones of the synthetic voice commands that ship with the package."""
    grammar = _shipped("demo.toml")
    slots = {
        slot: [
            value.strip()
            for index, value in enumerate(values.split(","))
            if unseen_names or slot.islower() or index % _UNSEEN_EVERY
        ]
        for slot, values in grammar["slots"].items()
    }
    rng = random.Random(seed)
    records: dict[str, Record] = {}
    while len(records) < count:
        text, entities = "", []
        for literal, slot, _, _ in string.Formatter().parse(rng.choice(grammar["commands"])):
            value = rng.choice(slots[slot]) if slot else ""
            text += literal + value
            if slot and slot.isupper():
                entities.append(Entity(len(text) - len(value), len(text), slot))
        records[text] = Record(text, tuple(entities))
    return list(records.values())


def _dataset(name: str, files: dict[str, dict[str, str]], **fields: Any) -> Dataset:
    by_stem = {key.partition(".")[0]: File(key, **file) for key, file in files.items()}
    return Dataset(name=name, files=by_stem, **fields)


def _letters(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def _own_copy(folder: Path, dataset: Dataset, file: File) -> Path:
    if not folder.is_dir():
        raise InputError(
            "DEBIAS_JAX_DATA names no folder. Correct it, or unset it to download datasets.", folder
        )
    plain = folder / dataset.name / file.name
    for path in (plain, plain.with_name(f"{file.name}.gz")):
        if path.is_file():
            if not _is_intact(path, file):
                _log.warning(
                    "%s is not the published file, so scores on it may not compare with others'.",
                    path,
                )
            return path
    raise InputError(
        f"DEBIAS_JAX_DATA lacks this file, plain or as .gz. Save {address(dataset, file)} there, "
        "or unset DEBIAS_JAX_DATA to have it downloaded.",
        plain,
    )


def _cached_copy(dataset: Dataset, file: File) -> Path:
    import pooch
    import requests

    kept = f"{dataset.name}/{file.name}{'.gz' if file.path.endswith('.gz') else ''}"
    path = cache_folder() / kept
    if _is_intact(path, file):
        return path
    url = address(dataset, file)
    remedy = (
        f"Try again, set DEBIAS_JAX_MIRROR to a host that has it, or put a copy at FOLDER/{kept} "
        "and set DEBIAS_JAX_DATA=FOLDER."
    )
    _log.info("Downloading %s", path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # `pooch.retrieve` cannot check a git blob id, so the check and the move are ours.
        with draft_file(path, remedy=_OTHER_CACHE) as part:
            pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=1 << 16)(url, part, None)
            if not _is_intact(part, file):
                raise InputError(
                    f"the download is incomplete or altered, since its hash is not {file.hash}. "
                    f"{remedy}",
                    url,
                )
    except requests.RequestException as error:
        raise InputError(f"{failure(error)}. {remedy}", url) from error
    except OSError as error:
        raise InputError(
            f"the download cannot be saved ({error.strerror}). {_OTHER_CACHE}", path
        ) from error
    return path


def _is_intact(path: Path, file: File) -> bool:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error):
        return False
    if file.hash.startswith("git:"):
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
        return file.hash == f"git:{blob.hexdigest()}"
    return file.hash == f"sha256:{hashlib.sha256(content).hexdigest()}"


def _held_out(record: Record, one_in: int) -> bool:
    """Decides by the text alone, so that every machine and seed gets the same dev split."""
    return int(hashlib.sha256(record.text.encode()).hexdigest(), 16) % one_in == 0


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(importlib.resources.files(__package__).joinpath(name).read_text("utf-8"))
