"""What a run records about itself."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError

# Version 1 has no `decoding` or `span_threshold`.
FORMAT_VERSION = 2
# F1 is best served by keeping whatever is likelier than half of F1, which is often near 0.8.
SPAN_THRESHOLD = 0.4


def check_version(version: object) -> None:
    """Raises unless this release can read a run or an export of that format version."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"the model has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade debias-jax."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Manifest:
    """All that a model needs beside its weights and tokenizer, and where it came from.

    Attributes:
        tags: The head's outputs, in order.
        joiners: The word splitter's setting.
        placeholder_types: The types that have a placeholder embedding, in order.
        crf: Whether the head scores transitions between tags.
        lstm_size: The units in each direction of the head's BiLSTM, or 0 if it has none.
        decoding: The default of `--decoding`. A tuned shift of O was tuned under it.
        span_threshold: How likely an entity must be under `--decoding=spans`. A run keeps its tuned
            one beside its best weights.
        config: The training settings, with the defaults that depend on the data filled in.
        data: The size and SHA-256 of each split's records.
        libraries: The versions that trained it.
    """

    architecture: Architecture
    tags: tuple[str, ...]
    max_length: int
    joiners: str
    placeholder_types: tuple[str, ...] = ()
    crf: bool = False
    lstm_size: int = 0
    decoding: str = "viterbi"
    span_threshold: float = SPAN_THRESHOLD
    config: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    data: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    libraries: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.max_length > self.architecture.longest:
            raise InputError(
                f"--max_length={self.max_length} is more than the encoder's "
                f"{self.architecture.longest} positions. Lower it; no text is lost."
            )

    def to_json(self) -> dict[str, Any]:
        """Returns the content of `manifest.json`."""
        return {"format_version": FORMAT_VERSION} | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Manifest":
        """The inverse of `to_json`."""
        fields = dict(content)
        check_version(fields.pop("format_version"))
        fields["architecture"] = Architecture(**fields["architecture"])
        fields["tags"] = tuple(fields["tags"])
        fields["placeholder_types"] = tuple(fields["placeholder_types"])
        return cls(**fields)
