"""The training options that help with unseen names, and the recipe made of them."""

import dataclasses
from typing import Any

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

NOISE = ("mention_replacement", "entity_dropout", "word_dropout", "case_noise")
PRESETS = {
    "robust": {
        "mention_replacement": 0.3,
        "entity_dropout": 0.05,
        # If only names were hidden, every unknown symbol, such as an emoji, would pass for one.
        "word_dropout": 0.01,
        "decoding": "spans",
        "tune_shift": True,
    }
}


def _chance(event: str, epochs: str = "about the first two thirds of the epochs") -> Any:
    return setting(None, f"The chance, in {epochs}, that {event}.", minimum=0, maximum=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RobustOptions(Settings):
    """These change only the training data and the decoding, so they suit every regime and head."""

    preset: str | None = setting(
        None,
        "The recipe for unseen names. It sets {}, unless you do.".format(
            ", ".join(f"--{k}={str(v).lower()}" for k, v in PRESETS["robust"].items())
        ),
        choices=tuple(PRESETS),
    )
    mention_replacement: float | None = _chance("a mention is swapped for another of its type")
    mention_pool: tuple[str, ...] = setting(
        (), "Your own names to swap in: any list that --personal_db takes. The model learns them."
    )
    pool_type_map: tuple[str, ...] = setting(
        (), "Renames the types of --mention_pool to the corpus's, such as PER=person."
    )
    pool_encoding: str = setting("utf-8-sig", "Text encoding of --mention_pool.")
    entity_dropout: float | None = _chance("a mention is hidden, so that only context can tag it")
    word_dropout: float | None = _chance("any word is hidden. Give it with --entity_dropout")
    case_noise: float | None = _chance("a record is put in lower case", "each epoch")
    decoding: str | None = setting(
        None,
        "How the trained model finds entities. spans keeps those that are likely as a whole, by a "
        "threshold that is tuned on the dev split. Default: as --encoder does, or viterbi.",
        choices=("viterbi", "spans"),
    )
    tune_shift: bool | None = setting(
        None, "Lower the model's O logit by whatever gives the best dev F1, from 0 to 3."
    )

    @property
    def noisy(self) -> bool:
        """Whether the training words' subwords differ from epoch to epoch."""
        return any(getattr(self, name) for name in NOISE)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in PRESETS.get(self.preset or "", {}).items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)
        if self.mention_pool and not self.mention_replacement:
            raise InputError(
                "--mention_pool would have no effect. Add --preset=robust, or a "
                "--mention_replacement above 0."
            )
        if self.pool_type_map and not self.mention_pool:
            raise InputError("--pool_type_map has no list to rename. Add --mention_pool.")
