"""Tags text with a trained model: one record out for each in, in order.

A .txt file or standard input is plain text, one record a line.

Example:
  echo "call oona now" | debias-jax predict --model=runs/voice --input=- --personal_db=contacts.csv
"""

import dataclasses

from debias_jax.config.model import ModelOptions
from debias_jax.config.personal import PersonalOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import Settings, setting
from debias_jax.corpus.files import expand, output_file
from debias_jax.corpus.reading import read_texts
from debias_jax.corpus.type_map import map_types, parse_type_map
from debias_jax.corpus.writers import WRITERS, write
from debias_jax.errors import InputError
from debias_jax.personal.database import PersonalDB


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictOptions(Settings):
    """What to tag, and where to write it."""

    input: tuple[str, ...] = setting((), "Files, globs or folders to tag; - is standard input.")
    output: str | None = setting(None, "File to write, in place of standard output.")
    to: str = setting("jsonl", "Format to write.", choices=tuple(WRITERS))


SETTINGS = (PredictOptions, ModelOptions, PersonalOptions, ReadOptions)


def run(
    options: PredictOptions, model: ModelOptions, personal: PersonalOptions, reading: ReadOptions
) -> None:
    """Streams the tagged records."""
    from debias_jax.inference.tagger import Tagger

    if not options.input:
        raise InputError("--input is missing. Name the file to tag, or - for standard input.")
    # Whatever can fail quickly does so before the model loads.
    files, mapping = expand(options.input), parse_type_map(reading.type_map)
    database = PersonalDB.from_options(personal)
    with output_file(options.output) as stream:
        tagged = Tagger.from_options(model).tag_all(
            read_texts(files, reading), personal_db=database
        )
        write((map_types(record, mapping) for record in tagged), stream, options.to)
