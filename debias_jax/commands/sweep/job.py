"""Trains and scores one run of a sweep."""

import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from debias_jax.commands.sweep.folder import SweepFolder, flattened, store
from debias_jax.commands.sweep.plan import Job
from debias_jax.commands.sweep.sections import TestVariant
from debias_jax.config.migrations import flags_of_sweep
from debias_jax.config.model import ModelOptions
from debias_jax.config.train import TrainConfig, comparable
from debias_jax.corpus import rewrites
from debias_jax.corpus.files import output_file
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import Record, settled, with_intent_fields
from debias_jax.corpus.writers import write
from debias_jax.errors import InputError
from debias_jax.evaluation import Outcome, stress
from debias_jax.evaluation.alignment import types_in
from debias_jax.evaluation.scores import score_overall
from debias_jax.evaluation.sources import marked
from debias_jax.lexicon.mentions import Mentions
from debias_jax.models.runtime import on_cpu
from debias_jax.personal.database import GoldSpans
from debias_jax.personal.masking import mask
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.pipeline.tagger import Tagger
from debias_jax.storage.pretrained import load_encoder
from debias_jax.storage.run import RunFolder, remove
from debias_jax.training.initialisation import with_encoder
from debias_jax.training.resume import OtherRun
from debias_jax.training.runner import train_on
from debias_jax.training.splits import load_splits, test_texts

# A control takes the one of these whose dev precision is nearest to its rival's.
SHIFTS = [quarter / 4 for quarter in range(-4, 17)]


def run_job(job: Job, folder: SweepFolder, *, keep_model: bool = False) -> None:
    """Trains or resumes the run, then stores its predictions and, last, its scores."""
    config = _as_the_folder_began(with_encoder(job.config(folder.run(job.name))), job)
    # A job that is repeated for a new test must not lose the model that was kept of it.
    keep_model |= folder.scores(job.name).exists() and folder.run(job.name).exists()
    train, dev = (split[: job.records] for split in load_splits(config))
    rule = config.overlaps or "keep"
    dev = settled(dev, rule)
    # Even a sweep that scores only dev keeps the test text from a teacher.
    scored = (
        _test_split(job, config) if config.teacher or config.unlabelled or not job.dev_only else []
    )
    test = [] if job.dev_only else marked(scored, config.labelled_types, train)[: job.records]
    mentions = Mentions.from_records(train)
    variants = {name: TestVariant(**fields) for name, fields in job.tests.items()}
    tests = {"dev": dev, "test": test} if test else {"dev": dev}
    tests |= {name: _varied(test or dev, v, mentions) for name, v in variants.items()}

    try:
        result = train_on(config, (train, dev), scored)
    except OtherRun as other:
        raise InputError(
            f"this run began with other settings: {other.changes}. Undo that, or delete it.",
            config.output_dir,
        ) from None
    model = LoadedModel.load(ModelOptions(model=config.output_dir))
    tagger, found = Tagger(model), {}
    for name, gold in tests.items():
        masked = name in variants and variants[name].mask_gold
        bare = _without_intents(gold)
        predicted = _tag_masked(tagger, bare) if masked else list(tagger.tag_all(bare))
        predicted = settled(predicted, rule)
        with output_file(str(folder.predictions(job.name, name))) as stream:
            write(predicted, stream)
        found[name] = flattened(Outcome(gold, predicted, mentions).scores(), detail=name != "dev")
    chosen = {
        "overlaps": config.splits.overlaps or "longest",
        "consistent": model.manifest.consistent,
    }
    content: dict[str, Any] = {
        "settings": job.identity(),
        "config": comparable({**model.manifest.config, **chosen}, job.digests()),
        "tests": job.tests,
        "encoder": config.encoder,
        "epochs": config.epochs if not config.max_steps else None,
        "steps": result.steps,
        "best_step": result.best_step,
        "scores": found,
    }
    if job.shifts:
        content["shifts"] = list(_shifts(model, dev, test or dev, mentions))
    store(folder.scores(job.name), content)
    if keep_model:
        remove(RunFolder(result.output_dir).latest)
    else:
        shutil.rmtree(result.output_dir)


def _as_the_folder_began(config: TrainConfig, job: Job) -> TrainConfig:
    def hidden() -> int:
        return load_encoder(str(config.encoder)).manifest.architecture.hidden

    flags = flags_of_sweep(job.defaults, vars(config), hidden, cpu=on_cpu())
    return dataclasses.replace(config, **flags)


def _test_split(job: Job, config: TrainConfig) -> list[Record]:
    config = dataclasses.replace(config, overlaps=config.overlaps or "keep")
    if "test" in job.flags:
        return list(read_labelled(job.flags["test"], config.splits, split="test"))
    return test_texts(config)


def _varied(records: list[Record], variant: TestVariant, mentions: Mentions) -> list[Record]:
    types = types_in(records)
    if unknown := {variant.rename, variant.together} - {None, *types}:
        raise InputError(
            f"The test split has no {unknown.pop()}. It has {', '.join(sorted(types))}."
        )
    if variant.rename:
        records = rewrites.swapped(records, variant.rename, rewrites.people_of(variant.locale))
    if variant.stress:
        records, _ = stress.rewritten(records, mentions, variant.stress)
    if variant.together:
        records = [record for record in records if types_in([record]) > {variant.together}]
    return records


def _tag_masked(tagger: Tagger, gold: Sequence[Record]) -> list[Record]:
    masked = [mask(record, GoldSpans(record, tagger.placeholder_types)) for record in gold]
    replies = tagger.reply(item.request for item in masked)
    return [
        item.restore(reply.entities).with_intent(reply.intent, reply.intent_score)
        for item, reply in zip(masked, replies, strict=True)
    ]


def _without_intents(gold: Sequence[Record]) -> list[Record]:
    """A model without intents would pass the gold's through, and be scored on them."""
    return [with_intent_fields(record, {}) for record in gold]


def _shifts(
    model: LoadedModel, dev: Sequence[Record], test: Sequence[Record], mentions: Mentions
) -> Iterator[dict[str, Any]]:
    """Yields the dev precision and the test scores under each shift."""
    records = _without_intents(dev if test is dev else [*dev, *test])
    for shift, predicted in zip(SHIFTS, model.tagged_under(SHIFTS, records), strict=True):
        report = Outcome(test, predicted[-len(test) :], mentions).scores()
        yield {
            "shift": shift,
            "dev_precision": round(score_overall(dev, predicted[: len(dev)]).precision, 5),
            "scores": flattened(report, detail=False),
        }
