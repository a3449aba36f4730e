"""Where a dictionary comes from."""

import dataclasses

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

# As the value of --dictionary, this takes a model's own dictionary away.
NO_DICTIONARY = ("none",)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DictionaryOptions(Settings):
    """The flags of every command that takes a dictionary."""

    dictionary: tuple[str, ...] = setting(
        (),
        "Known names: any list that --personal_db takes, or one name a line. A model keeps the "
        "dictionary that it was trained with; this replaces it, and `none` takes it away.",
    )
    dictionary_type: str | None = setting(
        None, "The type of the names that are listed without one."
    )
    dictionary_type_map: tuple[str, ...] = setting(
        (), "Renames the dictionary's types, such as DISO=Disease. O drops a type."
    )
    dictionary_encoding: str = setting("utf-8-sig", "Text encoding of --dictionary.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("dictionary_type", "dictionary_type_map"):
            if getattr(self, name) and not self.dictionary:
                raise InputError(f"--{name} has no list to act on. Add --dictionary=FILE.")
