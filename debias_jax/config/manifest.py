"""What a run records about itself: its encoder's sizes, its head and how it was trained."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from debias_jax.config.migrations import manifest_fields
from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """An encoder's sizes and dropout rates, as a run's manifest keeps them.

    Attributes:
        token_types: 0 if there is no such table.
        family: Hugging Face's `model_type`. It chooses the network.
        first_position: The row of the position table that a window starts at.
        options: The settings that only this family has, as pairs of a name and a plain value.
    """

    vocabulary: int
    hidden: int
    layers: int
    heads: int
    intermediate: int
    positions: int
    token_types: int = 2
    activation: str = "gelu"
    norm_epsilon: float = 1e-12
    hidden_dropout: float = 0.1
    attention_dropout: float = 0.1
    family: str = "bert"
    first_position: int = 0
    options: tuple[tuple[str, Any], ...] = ()

    def __post_init__(self) -> None:
        # JSON turns tuples into lists, which would neither hash nor compare equal.
        object.__setattr__(self, "options", _frozen(self.options))

    @property
    def longest(self) -> int:
        """The most subwords that a window can have."""
        return self.positions - self.first_position

    def with_dropout(self, rate: float | None) -> "Architecture":
        """Returns a copy with both rates replaced, unless `rate` is None."""
        if rate is None:
            return self
        return dataclasses.replace(self, hidden_dropout=rate, attention_dropout=rate)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class HeadKind(NamedTuple):
    """What is known of a head without JAX. The head is the module of its name in `models/heads/`.

    Attributes:
        decoder: The module beside it that turns its outputs into entities.
        decodings: The values of `--decoding` that it takes. The first is its default.
        overlaps: Whether its entities may overlap.
        exits: Whether it reads each word alone, so that words may leave the encoder early.
        source: `MODULE.CLASS`, for a head that has no module of its own.
    """

    decoder: str = "tag_decoder"
    decodings: tuple[str, ...] = ("viterbi", "greedy", "spans")
    overlaps: bool = False
    exits: bool = True
    source: str = ""


HEADS = {
    "linear": HeadKind(),
    "crf": HeadKind(),
    "bilstm_crf": HeadKind(exits=False, source="crf.BiLstmCrf"),
    "span": HeadKind("span_decoder", ("spans",), overlaps=True),
}
LSTM_SIZE = 256


def check_decoding(head: str, decoding: str | None) -> None:
    """Raises unless the head can decode in that way."""
    if decoding and decoding not in HEADS[head].decodings:
        raise InputError(f"--decoding={decoding} does not suit --head={head}. Leave it out.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadOptions(Settings):
    """What stands on top of the encoder."""

    head: str | None = setting(
        None,
        "What finds entities in the encoder's output. span also finds those inside others. "
        "Default: as --encoder has, or linear.",
        choices=tuple(HEADS),
    )
    lstm_size: int | None = setting(
        None,
        f"bilstm_crf: units in each direction. Default: as --encoder has, or {LSTM_SIZE}.",
        minimum=1,
    )
    intents: bool | None = setting(
        None,
        "Also learn each utterance's intent, from the records' `intent` field. Default: yes if "
        "--encoder has intents.",
    )


# Version 1 has no `decoding`. Before 3, `crf` and `lstm_size` stand for the head. From 4 on, the
# manifest has a checksum, and a run inherits from the tagger that it starts from.
FORMAT_VERSION = 4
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
        format_version: That of the folder which it was read from. It is written as the newest.
        tags: The model's BIO tags, in the order of a tagging head's outputs.
        joiners: The word splitter's setting.
        placeholder_types: The types that have a placeholder embedding, in order.
        ordinary_hint: Whether the model reads if a listed name is an ordinary word. Such a model
            never rejects one that is not.
        dictionary_types: The listed types that have hints of their own, in order. Empty unless the
            model was trained to read a dictionary.
        head_settings: The fields of the head's class.
        intents: The intents that the model tells apart, in order. Empty without `--intents`.
        exits: The number of layers before each early exit.
        exit_threshold: The doubt, which is 1 less the best tag's probability, from which a subword
            passes an exit. With 0 all do. A run keeps its tuned one beside its best weights.
        decoding: The default of `--decoding`. A tuned shift of O was tuned under it.
        span_threshold: How likely an entity must be under `--decoding=spans`. A run keeps its tuned
            one beside its best weights.
        consistent: The default of `--consistent`, which a run keeps there too.
        intent_margin: How far the best intent's logit stands above the mean, for the median dev
            utterance. A run keeps it there too. 0 if unknown.
        links_by_mentions: For an export, whether its run's training mentions affect its links.
            None if that is not recorded.
        config: The training settings, with the defaults that depend on the data filled in.
        data: The size and SHA-256 of each split's records.
        libraries: The versions that trained it.
    """

    format_version: int = dataclasses.field(default=FORMAT_VERSION, compare=False)
    architecture: Architecture
    tags: tuple[str, ...]
    max_length: int
    joiners: str
    placeholder_types: tuple[str, ...] = ()
    ordinary_hint: bool = False
    dictionary_types: tuple[str, ...] = ()
    head: str = "linear"
    head_settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    intents: tuple[str, ...] = ()
    exits: tuple[int, ...] = ()
    exit_threshold: float = 0.0
    consistent: bool = False
    decoding: str = "viterbi"
    span_threshold: float = SPAN_THRESHOLD
    intent_margin: float = 0.0
    links_by_mentions: bool | None = None
    config: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    data: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    libraries: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.max_length > self.architecture.longest:
            raise InputError(
                f"--max_length={self.max_length} is more than the encoder's "
                f"{self.architecture.longest} positions. Lower it; no text is lost."
            )

    @property
    def overlaps(self) -> bool:
        """Whether the head can give entities that overlap, and so implies `--overlaps=keep`."""
        return HEADS[self.head].overlaps

    @property
    def nests(self) -> bool:
        """Whether its entities do overlap, which they do not after training on flat ones."""
        return self.overlaps and self.head_settings.get("overlap") != "none"

    @property
    def dev_is_model_labelled(self) -> bool:
        """Whether a teacher labelled the dev split, whose F1 then measures only agreement."""
        return bool(self.data.get("dev", {}).get("model_labelled"))

    def without_exits(self) -> "Manifest":
        """Describes the same model with every layer for every subword."""
        return dataclasses.replace(self, exits=(), exit_threshold=0.0)

    def to_json(self) -> dict[str, Any]:
        """Returns the content of `manifest.json`."""
        return dataclasses.asdict(self) | {"format_version": FORMAT_VERSION}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Manifest":
        """The inverse of `to_json`."""
        check_version(content["format_version"])
        fields = manifest_fields(content)
        fields["architecture"] = Architecture(**fields["architecture"])
        for name in ("tags", "placeholder_types", "dictionary_types", "intents", "exits"):
            fields[name] = tuple(fields.get(name, ()))
        return cls(**fields)
