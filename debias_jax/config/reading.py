"""How input files are read."""

import dataclasses
import io
from typing import Any

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError

FORMATS = (
    *("auto", "text", "conll", "conllu", "webanno", "csv", "tsv", "json", "jsonl"),
    *("pubtator", "bioc", "medline", "jats", "brat"),
    *("huggingface", "spacy", "prodigy", "doccano", "label_studio", "rasa"),
    *("gliner", "massive", "snips", "parquet", "arrow"),
)


def dataset_flag(in_place_of: str) -> Any:
    """Declares `--dataset`, whose names are kept joined by commas."""

    def joined(value: Any, _: str) -> str | None:
        names = value.split(",") if isinstance(value, str) else value
        parts = (part.strip() for name in names for part in str(name).split(","))
        return ",".join(dict.fromkeys(filter(None, parts))) or None

    return setting(None, f"Named datasets or tfds:NAME, in place of {in_place_of}.", parse=joined)


def labelled_types_flag() -> Any:
    """Declares `--labelled_types`."""
    return setting(
        None,
        "all takes every record as labelled for every type. Default: auto, by which a file or "
        "dataset is not labelled for a type whose absence from it cannot be chance.",
        choices=("auto", "all"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions(Settings):
    """The flags that every command which reads text shares."""

    encoding: str = setting("utf-8-sig", "Text encoding of the input files.")
    format: str | None = setting(
        None,
        "Format of the input files. By default the content decides, and text to tag from a .txt "
        "file or standard input is plain text unless it is clearly in another format.",
        choices=FORMATS,
    )
    records: str = setting(
        "lines",
        "Whether each line of a plain text file is a record, or the whole file, with its path as "
        "the id.",
        choices=("lines", "files"),
    )
    word_column: str | None = setting(
        None, "Column of the words: a header's name, or a number from 1 (-1 is the last)."
    )
    tag_column: str | None = setting(
        None, "Column of the gold tags, or their JSON field, CoNLL-U key or layer."
    )
    predicted_column: str | None = setting(
        None, "Column of the predicted tags, or their JSON field."
    )
    sentence_column: str | None = setting(None, "Column whose value changes with each sentence.")
    text_field: str | None = setting(None, "JSON field or spreadsheet column that holds the text.")
    id_field: str | None = setting(None, "JSON field or spreadsheet column that holds the id.")
    labels: tuple[str, ...] = setting(
        (), "Names of integer tags from 0 up, as in O,B-PER,I-PER, or a file with one a line."
    )
    type_map: tuple[str, ...] = setting(
        (), "Renames or merges entity types, as in Drug=Chemical,Dose=O. O drops the type."
    )
    overlaps: str | None = setting(
        None,
        "Whether all the spans that overlap are kept, or only the longest. Default: keep, "
        "except that a model without --head=span trains on the longest.",
        choices=("longest", "keep"),
    )
    split_names: bool | None = setting(
        None,
        "Whether train, dev and test are told apart in a folder, a glob or a file with partitions, "
        "by the flags that take one split. Default: yes.",
    )
    on_error: str = setting(
        "stop",
        "Whether a bad record ends the job or is named and skipped.",
        choices=("stop", "skip"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding={self.encoding} is unknown. Give one such as utf-8, utf-16 or cp1252."
            ) from None
