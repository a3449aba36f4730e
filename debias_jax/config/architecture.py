"""The sizes that fix a model's weights."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """An encoder's sizes and dropout rates, as a run's manifest keeps them.

    Attributes:
        token_types: 0 if there is no such table.
        family: Hugging Face's `model_type`. It decides only how an export names things.
        first_position: The row of the position table that a window starts at.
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

    @property
    def longest(self) -> int:
        """The most subwords that a window can have."""
        return self.positions - self.first_position

    def with_dropout(self, rate: float | None) -> "Architecture":
        """Returns a copy with both rates replaced, unless `rate` is None."""
        if rate is None:
            return self
        return dataclasses.replace(self, hidden_dropout=rate, attention_dropout=rate)
