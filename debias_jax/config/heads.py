"""The heads that `--head` offers, and their flags."""

import dataclasses
from typing import NamedTuple

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError


class HeadKind(NamedTuple):
    """What is known of a head without JAX. The head is the module of its name in `models/heads/`.

    Attributes:
        decoder: The module beside it that turns its outputs into entities.
        decodings: The values of `--decoding` that it takes. The first is its default.
        overlaps: Whether its entities may overlap.
    """

    decoder: str = "tag_decoder"
    decodings: tuple[str, ...] = ("viterbi", "greedy", "spans")
    overlaps: bool = False


HEADS = {
    "linear": HeadKind(),
    "crf": HeadKind(),
    "bilstm_crf": HeadKind(),
    "span": HeadKind("span_decoder", ("spans",), overlaps=True),
}


def check_decoding(head: str, decoding: str | None) -> None:
    """Raises unless the head can decode in that way."""
    if decoding and decoding not in HEADS[head].decodings:
        raise InputError(f"--decoding={decoding} does not suit --head={head}. Leave it out.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadOptions(Settings):
    """What stands on top of the encoder."""

    head: str = setting(
        "linear",
        "What finds entities in the encoder's output. span also finds those inside others.",
        choices=tuple(HEADS),
    )
    lstm_size: int = setting(256, "bilstm_crf: units in each direction.", minimum=1)
    intents: bool = setting(
        False, "Also learn each utterance's intent, from the records' `intent` field."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lstm_size != HeadOptions.lstm_size and self.head != "bilstm_crf":
            raise InputError("--lstm_size would have no effect. Add --head=bilstm_crf.")
