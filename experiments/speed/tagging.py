"""Prediction as a race: raw text in, spans out, with one model in three forms."""

import concurrent.futures
import dataclasses
import itertools
import multiprocessing
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from debias_jax import PersonalDB, Record, Tagger, tune_malloc
from lists.rewrites import naturally_spaced
from speed.turns import Pause
from speed.workload import Workload, save

_NAMES = 10_000
_COMMANDS = ("call {} on the mobile", "tell {} that I am running late", "when is {}'s birthday")


@dataclasses.dataclass(frozen=True)
class Texts:
    """What every contender tags.

    Attributes:
        models: The folder of the run, `hf` and `int8`.
        turn: The texts that a contender tags before the next has the machine.
    """

    models: Path
    sentences: list[str]
    names: list[str]
    turn: int

    def turns(self, one: bool) -> Iterator[list[str]]:
        """No text comes twice until all have come, so a cache gains only what it would in use."""
        commands = map(str.format, itertools.cycle(_COMMANDS), itertools.cycle(self.names))
        texts = commands if one else itertools.cycle(self.sentences)
        while True:
            yield list(itertools.islice(texts, self.turn))


def prepare(job: Workload, records: Sequence[Record], steps: int, turn: int) -> Texts:
    """Trains briefly, so that both sides decode as many entities as real text has, and exports."""
    import faker

    folder = Path(job.train).parent
    dev = save(records[:64], folder / "few.jsonl")
    # A process of its own gives the GPU back when it is done.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_make_models, job, dev, steps, folder).result()
    people = faker.Faker()
    people.seed_instance(0)
    sentences = [naturally_spaced(record).text for record in records]
    random.Random(0).shuffle(sentences)
    return Texts(folder, sentences, [people.unique.name() for _ in range(_NAMES)], turn)


def _make_models(job: Workload, dev: str, steps: int, folder: Path) -> None:
    from debias_jax import TrainConfig, train
    from debias_jax.config.export import ExportOptions
    from debias_jax.workflows.export import export

    run = str(folder / "run")
    flags: dict[str, Any] = {"train": job.train, "dev": dev, "regime": "masked_entity"}
    train(TrainConfig(**flags, encoder=job.encoder, max_steps=steps, output_dir=run))
    export(ExportOptions(model=run, format="hf", output=str(folder / "hf")))
    export(ExportOptions(model=run, format="onnx", quantize=True, output=str(folder / "int8")))


def ours(texts: Texts, pause: Pause, model: str, one: bool = False) -> None:
    """Tags in bulk, or one utterance at a time with a personal database."""
    tune_malloc()
    tagger, contacts = Tagger.load(texts.models / model), PersonalDB()
    tagger.warm_up()
    for name in texts.names if one else ():
        contacts.add(name, "PER")
    _race(texts, pause, one, tagger.tag_all, lambda text: tagger.tag(text, personal_db=contacts))


def pipeline(texts: Texts, pause: Pause, batch_size: int = 1, one: bool = False) -> None:
    """The peer. On a GPU it multiplies in TF32, as JAX does."""
    import torch
    import transformers

    torch.backends.cuda.matmul.allow_tf32 = True
    tag = transformers.pipeline(
        "token-classification",
        model=texts.models / "hf",
        aggregation_strategy="first",
        device=0 if torch.cuda.is_available() and not one else "cpu",
    )
    _race(texts, pause, one, lambda turn: tag(turn, batch_size=batch_size), tag)


def _race(
    texts: Texts, pause: Pause, one: bool, many: Callable[[list[str]], Any], single: Callable
) -> None:
    for turn in texts.turns(one):
        pause(len(list(map(single, turn) if one else many(turn))))
