"""Stored models. This module reads what any has, be it a run, an export or a name on the hub.

It imports JAX only to read weights that are no ONNX graph.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from debias_jax.config.manifest import Manifest
from debias_jax.config.model import NO_DICTIONARY, DictionaryOptions
from debias_jax.errors import InputError, full_install
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.mentions import Mentions
from debias_jax.lexicon.read import parse_list_type_map
from debias_jax.storage import checksums
from debias_jax.storage.hub import CONFIG, OWN_SECTION, ModelFiles
from debias_jax.storage.run import MENTIONS_FILE, RunFolder

if TYPE_CHECKING:
    from debias_jax.models.heads.head import Weights


def open_model(model: str) -> tuple[Manifest, Tokenizer, "Weights | Path"]:
    """Returns a model's parts. An ONNX export has its graph's path in place of weights."""
    if (run := RunFolder.find(model)) and run.onnx.exists():
        return run.manifest(), run.tokenizer(), run.onnx
    # Unless told so before it starts, JAX takes most of every GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with full_install(f"{model} is no ONNX export's folder, so it", "give one"):
        from debias_jax.storage.pretrained import load_model
    return load_model(model)


def given_dictionary(options: DictionaryOptions) -> Dictionary | None:
    """Reads the files of `--dictionary`, if it names any."""
    if options.dictionary in ((), NO_DICTIONARY):
        return None
    return Dictionary.load(
        options.dictionary,
        type=options.dictionary_type,
        type_map=parse_list_type_map(options.dictionary_type_map, "dictionary"),
        columns=options.dictionary_columns,
        language=options.dictionary_language,
        encoding=options.dictionary_encoding,
    )


def stored_mentions(model: str) -> tuple[Mentions | None, bool | None]:
    """Returns a model's training mentions, which an export holds only if asked to.

    Beside them stands whether they would change its links, or None if that is not recorded.
    """
    if run := RunFolder.find(model):
        needed = (manifest := run.manifest()).links_by_mentions
        # With no dictionary of its own either, a model has no id to give, right or wrong.
        if needed is None and "dictionary" not in manifest.data:
            needed = False
        return run.training_mentions(), needed
    path = Path(model).expanduser()
    # On the hub, an export's name has an owner.
    files = ModelFiles(str(path) if path.is_dir() else model)
    config = files.read_json(CONFIG) if path.is_dir() or "/" in model else None
    if not (own := (config or {}).get(OWN_SECTION)):
        return None, False
    # From the hub, this fetches the checksums to lie beside the table.
    files.find(checksums.LIST)
    file = files.find(MENTIONS_FILE)
    mentions = RunFolder(file.parent).training_mentions() if file else None
    return mentions, own.get("links_by_mentions", False)


def link_table(model: str, *, dictionary_given: bool) -> Mentions | None:
    """Returns the mentions to link by, or refuses a model that would not link as its run does."""
    mentions, needed = stored_mentions(model)
    if mentions is None and needed is not False and not dictionary_given:
        cause = "its run links by" if needed else "its run may link by"
        raise InputError(
            f"{cause} the training mentions, and they are not here. To link as the run does, "
            "export it with --with_mentions. Or give --dictionary, to link by that list alone.",
            model,
        )
    return mentions


class Identity(NamedTuple):
    """A model's name on the hub or its folder's own name, never a path, and a SHA-256."""

    name: str
    hash: str


def identify(model: str) -> Identity:
    """Hashes the model's tags, vocabulary and weights.

    The files would not do: Orbax writes other bytes each time, and a run holds logs.
    """
    manifest, tokenizer, stored = open_model(model)
    if isinstance(stored, Path):
        weights = _graph_hashes(stored)
    else:
        weights = (_sha256(np.ascontiguousarray(stored[name]).data) for name in sorted(stored))
    content = json.dumps([manifest.tags, tokenizer.get_vocab(), list(weights)], sort_keys=True)
    folder = Path(model).expanduser()
    return Identity(folder.resolve().name if folder.is_dir() else model, _sha256(content.encode()))


def _graph_hashes(path: Path) -> Iterator[str]:
    """A large graph keeps its weights in a second file."""
    for part in filter(Path.exists, (path, path.with_name(f"{path.name}.data"))):
        with part.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


def _sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
