"""A run's folder: where each part lies, and the parts that need no JAX."""

import dataclasses
import json
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tokenizers import Tokenizer

from debias_jax.config.manifest import Manifest
from debias_jax.corpus import writers
from debias_jax.corpus.files import output_file
from debias_jax.corpus.reading import read
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError
from debias_jax.scoring.partitions import Mentions

T = TypeVar("T")

_MANIFEST, _TOKENIZER, _DEV, _MENTIONS = (
    "manifest.json",
    "tokenizer.json",
    "dev.jsonl",
    "mentions.json",
)
_BEST, _LATEST, _METRICS, _EVENTS = "best", "latest", "metrics.jsonl", "tensorboard"


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """A folder that holds all that a trained model needs, and can be moved."""

    path: Path

    @classmethod
    def find(cls, model: str | os.PathLike[str]) -> "RunFolder | None":
        """Returns the run at this path, or None if the path is not one."""
        path = Path(model).expanduser()
        return cls(path) if (path / _MANIFEST).is_file() else None

    @property
    def best(self) -> Path:
        """The checkpoints of the weights with the best dev F1."""
        return self.path / _BEST

    @property
    def latest(self) -> Path:
        """The checkpoints of the full training state."""
        return self.path / _LATEST

    @property
    def metrics(self) -> Path:
        """The log of losses and dev scores."""
        return self.path / _METRICS

    @property
    def events(self) -> Path:
        """The same log, for TensorBoard."""
        return self.path / _EVENTS

    def check_free(self, *, overwrite: bool) -> None:
        """Raises unless a new run may be written here."""
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        if not self.find(self.path):
            raise InputError(
                "this exists and is not a run. Give a new or empty folder as --output_dir.",
                self.path,
            )
        if not overwrite:
            raise InputError(
                "a run is already here. Give another --output_dir, or --overwrite to replace it.",
                self.path,
            )

    def create(
        self, manifest: Manifest, tokenizer: Tokenizer, dev: Sequence[Record], mentions: Mentions
    ) -> None:
        """Starts a run. An earlier run's parts go; any other file in the folder stays."""
        self.path.mkdir(parents=True, exist_ok=True)
        for folder in (self.best, self.latest, self.events):
            if folder.exists():
                shutil.rmtree(folder)
        self.metrics.unlink(missing_ok=True)
        self._write(_MANIFEST, json.dumps(manifest.to_json(), indent=2))
        self._write(_TOKENIZER, tokenizer.to_str())
        self._write(_MENTIONS, json.dumps(mentions.to_json()))
        with output_file(str(self.path / _DEV)) as stream:
            writers.write(dev, stream, to="jsonl")

    def manifest(self) -> Manifest:
        """Returns what the run records about itself."""
        return self._read(_MANIFEST, lambda text: Manifest.from_json(json.loads(text)))

    def tokenizer(self) -> Tokenizer:
        """Returns the encoder's tokenizer."""
        return self._read(_TOKENIZER, Tokenizer.from_str)

    def training_mentions(self) -> Mentions | None:
        """Returns the names that the model saw, unless its owner took them out to share the run."""
        if not (self.path / _MENTIONS).exists():
            return None
        return self._read(_MENTIONS, lambda text: Mentions.from_json(json.loads(text)))

    def dev_records(self) -> list[Record]:
        """Returns the split that chose the best weights."""
        if not (self.path / _DEV).exists():
            raise InputError("the run's dev split was removed. Give --test=FILE.", self.path)
        return list(read(self.path / _DEV))

    def _write(self, name: str, text: str) -> None:
        with output_file(str(self.path / name)) as stream:
            stream.write(text + "\n")

    def _read(self, name: str, parse: Callable[[str], T]) -> T:
        path = self.path / name
        try:
            return parse(path.read_text("utf-8"))
        except InputError as error:
            raise InputError(str(error), path) from error
        except Exception as error:  # The tokenizers library raises nothing narrower.
            raise InputError(
                "this part of the run is missing or damaged. Copy or train the run again.", path
            ) from error
