"""The sizes that fix a model's weights."""

import dataclasses
from typing import Any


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
