"""Tells which model a server runs, without showing where it lies."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from debias_jax.errors import InputError
from debias_jax.installs import full_install
from debias_jax.storage.run import RunFolder


class Identity(NamedTuple):
    """A model's name on the hub or its folder's own name, and a SHA-256 in hex."""

    name: str
    hash: str


def identify(model: str | None) -> Identity:
    """Hashes the model's tags, vocabulary and weights.

    The files would not do: Orbax writes other bytes each time, and a run holds logs.
    """
    if not model:
        raise InputError("Give --model: a run, an export or a Hugging Face token classifier.")
    if (run := RunFolder.find(model)) and run.onnx.exists():
        manifest, tokenizer, weights = run.manifest(), run.tokenizer(), _graph(run.onnx)
    else:
        # This starts JAX before the tagger can say so.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        with full_install(f"{model} is no ONNX export's folder, so it", "give one"):
            from debias_jax.storage.loading import load_model
        manifest, tokenizer, arrays = load_model(model)
        weights = (_sha256(np.ascontiguousarray(arrays[name]).data) for name in sorted(arrays))
    content = json.dumps([manifest.tags, tokenizer.get_vocab(), list(weights)], sort_keys=True)
    folder = Path(model).expanduser()
    return Identity(folder.resolve().name if folder.is_dir() else model, _sha256(content.encode()))


def _graph(path: Path) -> Iterator[str]:
    """A large graph keeps its weights in a second file."""
    for part in filter(Path.exists, (path, path.with_name(f"{path.name}.data"))):
        with part.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


def _sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
