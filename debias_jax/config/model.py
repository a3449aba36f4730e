"""What a tagger is made of: a model, a dictionary and a personal database, and their flags."""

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
        "Known names, which tag alone or help a model. It takes a published vocabulary, any list "
        "that --personal_db takes, or one name a line. A model keeps the dictionary that it was "
        "trained with; this replaces it, and `none` takes it away.",
    )
    dictionary_type: str | None = setting(
        None, "The type of the names that are listed without one."
    )
    dictionary_type_map: tuple[str, ...] = setting(
        (), "Renames the dictionary's types, such as DISO=Disease. O drops a type."
    )
    dictionary_columns: tuple[str, ...] = setting(
        (),
        "Names a table's columns, as in name=Symbol,aliases=Synonyms,id=GeneID,type=Kind. "
        "A role may repeat. For a table without a header, give numbers from 1.",
    )
    dictionary_language: str = setting("ENG", "The language to take from UMLS's MRCONSO.RRF.")
    dictionary_encoding: str = setting("utf-8-sig", "Text encoding of --dictionary.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("dictionary_type", "dictionary_type_map", "dictionary_columns"):
            if getattr(self, name) and not self.dictionary:
                raise InputError(f"--{name} has no list to act on. Add --dictionary=FILE.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(DictionaryOptions):
    """The flags that every command which runs a model shares."""

    model: str | None = setting(
        None, "A run's folder, an export, or a Hugging Face token classifier by name or folder."
    )
    decoding: str | None = setting(
        None,
        "viterbi finds the best tags that obey the BIO rules; greedy takes each word's best; spans "
        "keeps each entity that is likely as a whole. Default: the model's own, or viterbi.",
        choices=("viterbi", "greedy", "spans"),
    )
    outside_shift: float = setting(
        0.0, "Lowers the logit of O by this much, which buys recall with precision."
    )
    min_score: float = setting(
        0.0, "Leaves out the entities whose score is below this.", minimum=0, maximum=1
    )
    batch_size: int | None = setting(
        None,
        "Rows of 128 subwords in a call to the device; it changes speed and memory, not the "
        "result. Default: 8 on a CPU, 64 on an accelerator, and 3 or 4 for an ONNX export.",
        minimum=1,
    )
    max_length: int | None = setting(
        None,
        "Subwords in a window; longer sentences run in overlapping windows. Default: the model's.",
        minimum=8,
    )
    consistent: bool | None = setting(
        None,
        "Makes each document agree with itself about its abbreviations and names. Default: the "
        "model's own choice.",
    )
    link: bool = setting(
        False, "Gives entities the concept ids of the dictionary and of the training split."
    )
    dictionary_bonus: float | None = setting(
        None,
        "Added to the logits of a hit's tags, times the hit's weight: 1 is gentle, and 1000 "
        "overrides the model. With 0, the list tags no type that the model lacks either. "
        "Default: 0 for a model that was trained to read a dictionary, and 2 for any other.",
        minimum=0,
    )
    early_exit: bool = setting(
        True,
        "Lets easy words leave the encoder early, if the model was trained for that. "
        "--noearly_exit runs every layer.",
    )
    precision: str = setting(
        "fp32",
        "Type of the matrix products. tf32 is an accelerator's faster, coarser product.",
        choices=("fp32", "tf32"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PersonalOptions(Settings):
    """The flags of every command that takes a list of names."""

    personal_db: tuple[str, ...] = setting(
        (),
        "Names to mask: CSV or TSV with name and type columns, exported contacts, vCard or JSON.",
    )
    db_type_map: tuple[str, ...] = setting(
        (), "Renames the types of --personal_db to the model's, such as PER=person."
    )
    db_encoding: str = setting("utf-8-sig", "Text encoding of --personal_db.")
    db_fields: tuple[str, ...] = setting(
        (), "What candidates carry from --personal_db: phone, email, or any column or JSON key."
    )
    sounds_like: bool = setting(
        False, "Masks near sound-alikes of --personal_db too, such as sunjay for Sanjay."
    )
