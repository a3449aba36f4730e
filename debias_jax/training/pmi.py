"""PMI debiasing (Jeong and Kang): the bias table, counted from the corpus or read from a file.

The maths is in `debias_jax.debias`, and `step.Objective` fuses the table with the logits.
"""

import collections
import csv
import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import TextIO

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from debias_jax import debias
from debias_jax.config.methods import BiasOptions
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.corpus.table import as_text_cell, from_text_cell, read_table
from debias_jax.corpus.tags import bio_tags
from debias_jax.errors import InputError
from debias_jax.models.heads import types_of
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import Windower

logger = logging.getLogger(__name__)

_UNITS = ("subword", "word")
_SMOOTHING = 100.0


def smoothing_of(options: BiasOptions) -> float | None:
    """Returns K, if the scores are made of counts."""
    if options.bias_smoothing is None and not options.bias_table and options.bias != "random":
        return _SMOOTHING
    return options.bias_smoothing


@dataclasses.dataclass(frozen=True)
class BiasScores:
    """A number for each tag and each unit.

    Attributes:
        unit: "subword" or "word".
        spellings: The unit of each row. Subwords are spelt as in the encoder's vocabulary.
    """

    unit: str
    tags: Sequence[str]
    spellings: Sequence[str]
    values: Float[np.ndarray, "units tags"]

    @classmethod
    def of(
        cls,
        options: BiasOptions,
        records: Sequence[Record],
        tags: Sequence[str],
        windower: Windower,
        seed: int,
        encoding: str,
    ) -> "BiasScores":
        """Returns the scores that the flags ask for."""
        share = options.bias_form == "share"
        if options.bias_table:
            scores = cls.read(options.bias_table, tags, windower.subwords, encoding)
            if options.bias_unit not in (None, scores.unit):
                raise InputError(
                    f"its rows are {scores.unit}s. Leave --bias_unit={options.bias_unit} out.",
                    options.bias_table,
                )
            return scores._shared(scores.values, options.bias_table) if share else scores
        subwords = None if options.bias_unit == "word" else windower.subwords
        counts = cls.count(records, tags, windower.splitter, subwords)
        smoothing = smoothing_of(options) or 0.0
        scores = counts.scored(options.bias, smoothing, seed)
        if not share:
            return scores
        if options.bias == "pmi":
            return scores._shared(scores.values + debias.surprisal(counts.values, smoothing))
        # Their word frequencies and random scores are not logarithms.
        return scores._shared(np.exp(scores.values))

    def _shared(self, values: Float[ArrayLike, "units tags"], where: str = "") -> "BiasScores":
        rows = np.asarray(values)
        if bad := int(((rows.sum(-1) <= 0) & rows.any(-1)).sum()):
            remedy = "Give positive scores" if where else "Raise --bias_smoothing"
            raise InputError(
                f"--bias_form=share divides each row of scores by its sum, and {bad} sums are not "
                f"above 0. {remedy}, or leave --bias_form out.",
                where,
            )
        return dataclasses.replace(self, values=np.asarray(debias.share_table(rows)))

    @classmethod
    def count(
        cls,
        records: Sequence[Record],
        tags: Sequence[str],
        splitter: Splitter,
        subwords: Subwords | None = None,
    ) -> "BiasScores":
        """Counts each word under its tag or, given `subwords`, each subword under its word's.

        A word counts as O only as often as it is known to be of none of the types that it has
        elsewhere. If it has none, it counts by the share of the types that were labelled.
        """
        types, pairs = types_of(tags), collections.Counter[tuple[str, str, frozenset[str]]]()
        for record in records:
            spans = splitter.words(record)
            spelt = (record.text[start:end] for start, end in spans)
            unknown = [record.unlabelled(types)] * len(spans)
            pairs.update(zip(spelt, bio_tags(spans, record.entities), unknown, strict=True))
        rows = collections.defaultdict[str, list[int]](lambda: [0] * (len(tags) + len(types)))
        for (word, tag, gaps), count in pairs.items():
            doubts = [len(tags) + types.index(name) for name in gaps] if tag == "O" else []
            for unit in subwords.spell(word) if subwords else [word]:
                for column in (tags.index(tag), *doubts):
                    rows[unit][column] += count
        spellings = sorted(rows)
        table = np.array([rows[u] for u in spellings], np.float32).reshape(
            -1, len(tags) + len(types)
        )
        counts, doubted = np.hsplit(table, [len(tags)])
        if doubted.any():
            has = counts[:, 1::2] + counts[:, 2::2] > 0
            counts[:, 0] -= np.where(has.any(-1), (doubted * has).max(-1), doubted.mean(-1))
        return cls("subword" if subwords else "word", tags, spellings, counts)

    def scored(
        self, bias: str = "pmi", smoothing: float = _SMOOTHING, seed: int = 0
    ) -> "BiasScores":
        """Turns counts into the scores that `--bias` names."""
        if bias == "random":
            table = debias.random_table(self.values, jax.random.key(seed))
        else:
            score = debias.pmi_table if bias == "pmi" else debias.frequency_table
            table = jax.jit(score)(self.values, smoothing)
        return dataclasses.replace(self, values=np.asarray(table))

    def table(self, subwords: Subwords) -> Float[np.ndarray, "rows tags"]:
        """Returns the array that the step reads: subwords by id, words in the order listed."""
        vocabulary = subwords.tokenizer.get_vocab()
        # One size for both kinds of unit lets their runs share a compiled step.
        size = 1 << max(max(vocabulary.values()) + 1, len(self.spellings)).bit_length()
        table = np.zeros((size, len(self.tags)), np.float32)
        spelt = self.spellings
        rows = range(len(spelt)) if self.unit == "word" else [vocabulary[one] for one in spelt]
        table[rows] = self.values
        return table

    def word_rows(self) -> dict[str, int] | None:
        """Returns each word's row in `table`, or None if the rows are subwords."""
        rows = {word: row for row, word in enumerate(self.spellings)}
        return rows if self.unit == "word" else None

    def write(self, stream: TextIO, separator: str) -> None:
        """Writes a header of the kind of unit and the tags, then a row for each unit."""
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerow([self.unit, *self.tags])
        for unit, row in zip(self.spellings, self.values, strict=True):
            writer.writerow([as_text_cell(unit), *map(str, row)])

    @classmethod
    def read(
        cls, path: str, tags: Sequence[str], subwords: Subwords, encoding: str
    ) -> "BiasScores":
        """The inverse of `write`. Columns may come in any order."""
        rows = read_table(
            path,
            encoding,
            lambda names: len(names) > 1 and bool({name.lower() for name in names} & set(_UNITS)),
            remedy=f"Start with the columns word or subword, then {', '.join(tags)}.",
        )
        line, header = next(rows)
        key = next(index for index, name in enumerate(header) if name.lower() in _UNITS)
        unit, columns = header[key].lower(), _columns(header, key, tags, f"{path}:{line}")
        scores: dict[str, list[float]] = {}
        for line, cells in rows:
            spelling, where = from_text_cell(cells[key].strip()), f"{path}:{line}"
            if spelling in scores:
                raise InputError(f"this {unit} has an earlier row too. Keep one.", where)
            if unit == "subword" and subwords.tokenizer.token_to_id(spelling) is None:
                raise InputError(
                    "the encoder has no such subword. Start from `inspect --bias_table` with the "
                    "same --encoder, or head the column `word`.",
                    where,
                )
            scores[spelling] = [_number(cells[column], header[column], where) for column in columns]
        if not scores:
            raise InputError("the table has no row of scores.", path)
        logger.info("Read the scores of %d %ss. Any other scores 0.", len(scores), unit)
        return cls(unit, tags, list(scores), np.array(list(scores.values()), np.float32))


def _columns(header: Sequence[str], key: int, tags: Sequence[str], where: str) -> list[int]:
    # Letter case counts only where two of the corpus's tags differ in nothing else.
    fold = str.lower if len(set(map(str.lower, tags))) == len(tags) else str
    given = [name for index, name in enumerate(header) if index != key and name]
    if sorted(map(fold, given)) != sorted(map(fold, tags)):
        raise InputError(
            f"the columns are {', '.join(given)}, but the corpus's tags are {', '.join(tags)}. "
            "Give one column for each tag.",
            where,
        )
    return [list(map(fold, header)).index(fold(tag)) for tag in tags]


def _number(cell: str, tag: str, where: str) -> float:
    try:
        # Many locales' spreadsheets write a decimal comma.
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) <= np.finfo(np.float32).max.item():
        raise InputError(f"the score for {tag} is not a finite number. Give 0 for none.", where)
    return value
