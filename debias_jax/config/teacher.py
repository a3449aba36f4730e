"""The flags of learning from a teacher."""

import dataclasses

from debias_jax.config.data import Data, data_items
from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

# By default each text gets this many copies, or fewer if the run would pass that many records.
MOST_COPIES, ENOUGH_RECORDS = 2, 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherOptions(Settings):
    """Who labels more text for the run. In Python, data may stand for files."""

    teacher: tuple[Data, ...] = setting(
        (),
        "A model that labels --unlabelled for this one to learn from, or files of another tool's "
        "predictions. --train may then be left out.",
        parse=data_items,
    )
    unlabelled: tuple[Data, ...] = setting(
        (), "Texts for --teacher: whatever `predict` reads.", parse=data_items
    )
    teacher_copies: int | None = setting(
        None,
        "Copies of each text, with its names swapped for others, that a teaching model labels "
        f"too. Default: {MOST_COPIES}, or as many as keep the run within {ENOUGH_RECORDS:,} "
        "records.",
        minimum=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.teacher and (self.unlabelled or self.teacher_copies is not None):
            name = "unlabelled" if self.unlabelled else "teacher_copies"
            raise InputError(f"--{name} would have no effect. Add --teacher.")

    def copies_of(self, records: int) -> int:
        """Returns how many copies each of so many records gets."""
        if self.teacher_copies is not None:
            return self.teacher_copies
        return min(MOST_COPIES, max(ENOUGH_RECORDS // records - 1, 0))
