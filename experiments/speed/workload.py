"""The sentences and the encoder that every contender trains."""

import csv
import dataclasses
import random
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from debias_jax import Entity, Record, read
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.files import output_file
from debias_jax.corpus.record import join_words
from debias_jax.corpus.writers import write
from debias_jax.evaluation.alignment import types_in

MINILM, BERT_BASE = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"

# Vocabulary, hidden size, layers and heads, for random weights.
SIZES = {MINILM: (30522, 384, 6, 12), BERT_BASE: (28996, 768, 12, 12), "tiny": (8192, 32, 2, 2)}

LEARNING_RATE = {MINILM: 2e-4}
CORPORA = ("bc5cdr-disease", "wnut17", "conll2003")
_DEV_SENTENCES = 1000


@dataclasses.dataclass(frozen=True)
class Workload:
    """One job, as every contender gets it.

    Attributes:
        dictionary: A list of names, for those of our contenders that read one.
        turn: The steps that a contender takes before the next has the machine.
    """

    encoder: str
    train: str
    dev: str
    output_dir: str
    batch_size: int
    learning_rate: float
    epochs: int
    turn: int
    dictionary: str = ""

    def needs(self, regime: str) -> dict[str, Any]:
        """Returns the settings of a regime. Which type is masked matters little to speed."""
        if regime == "masked_entity":
            return {"regime": regime, "mask_types": max(types_in(read(self.train)))}
        return {"regime": regime, "dictionary": self.dictionary if regime == "dictionary" else ()}


def save(records: Sequence[Record], path: Path) -> str:
    """Writes the records as JSON Lines, and returns the file's name."""
    with output_file(str(path)) as stream:
        write(records, stream)
    return str(path)


def splits(corpus: str) -> list[list[Record]]:
    """Returns a named corpus's training split, a sample of its dev split, and its test split."""
    train, dev, test = (
        load_split(corpus, split, ReadOptions()) or [] for split in ("train", "dev", "test")
    )
    return [train, random.Random(0).sample(dev, len(dev))[:_DEV_SENTENCES], test]


def written(
    train: Sequence[Record], dev: Sequence[Record], encoder: str, folder: Path, listed: int = 1
) -> Workload:
    """Returns the job of one epoch on these splits, with a dictionary of `listed` names."""
    return Workload(
        encoder=encoder,
        train=save(train, folder / "train.jsonl"),
        dev=save(dev, folder / "dev.jsonl"),
        output_dir=str(folder / "output"),
        batch_size=32,
        learning_rate=LEARNING_RATE.get(encoder, 5e-5),
        epochs=1,
        turn=1,
        dictionary=names(train, listed, folder / "names.csv"),
    )


def names(records: Sequence[Record], count: int, path: Path) -> str:
    """Writes a dictionary of every other name in the records, filled up with made-up ones."""
    own = sorted({(e.text, e.type) for record in records for e in record.entities})[::2]
    rng = np.random.default_rng(0)
    words = ["".join(row) for row in rng.choice(list(string.ascii_lowercase), (count, 7))]
    made_up = [(f"{word} {rng.choice(words[:50])}", own[0][1]) for word in words[len(own) :]]
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("name", "type"), *own, *made_up])
    return str(path)


def stand_in_corpus(count: int, seed: int) -> list[Record]:
    """Returns gibberish with about CoNLL-2003's sentence lengths and share of entities."""
    rng = np.random.default_rng(0)
    vocabulary = ["".join(rng.choice(list(string.ascii_lowercase), 4)) for _ in range(20_000)]
    rng, records = np.random.default_rng(seed), []
    length: int
    for length in np.clip(rng.gamma(1.6, 9, count), 1, 80).round().astype(int).tolist():
        text, words = join_words([vocabulary[i % 20_000] for i in rng.zipf(1.15, length)])
        entities = tuple(
            Entity(start, end, str(rng.choice(["PER", "LOC", "ORG", "MISC"])))
            for start, end in words
            if rng.random() < 0.12
        )
        records.append(Record(text, entities, words))
    return records


def random_encoder(name: str, records: Sequence[Record], folder: Path) -> str:
    """Writes an encoder of that model's size, with a vocabulary learnt from the records."""
    import tokenizers
    import transformers

    vocabulary, hidden, layers, heads = SIZES[name]
    folder.mkdir()
    learner = tokenizers.BertWordPieceTokenizer()
    # A full-size vocabulary would hold every word whole, and make the sentences too short.
    learner.train_from_iterator((record.text for record in records), 8192, show_progress=False)
    learner.save_model(str(folder))
    config = transformers.BertConfig(
        vocab_size=vocabulary,
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        intermediate_size=4 * hidden,
    )
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)
