"""Ranks labelled records by how much a model that never trained on them doubts their labels."""

import dataclasses
import heapq
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

import numpy as np

from debias_jax.commands.doubts import (
    NO_LABEL,
    UNSURE,
    Finding,
    Verdict,
    as_labelled,
    judge,
    renamed,
)
from debias_jax.config.commands import REVIEW_FORMATS, ReviewOptions
from debias_jax.config.model import ModelOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.files import records_file
from debias_jax.corpus.label_studio import Project, as_task, task_of
from debias_jax.corpus.mention_table import Losses
from debias_jax.corpus.page import Tags, escaped, marked, page
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import UNTYPED, Entity, Record, longest, overlap, settled
from debias_jax.corpus.sameness import wording
from debias_jax.corpus.tags import DROPPED, map_types, parse_type_map
from debias_jax.corpus.writers import format_for, json_array, json_line, write_pieces
from debias_jax.errors import InputError
from debias_jax.evaluation import sources
from debias_jax.evaluation.alignment import check_model_types, is_untyped, listed, types_in
from debias_jax.pipeline.tagger import Tagger, word_probabilities
from debias_jax.progress import with_progress
from debias_jax.storage.run import RunFolder

logger = logging.getLogger(__name__)

# No type is empty, so this tells a doubted span from an entity.
_DOUBTED = ""


def review(options: ReviewOptions, reading: ReadOptions) -> None:
    """Writes the most doubted records, the worst first."""
    to = format_for(options.output, options.to, REVIEW_FORMATS)
    project = Project.given(options.project, to)
    with records_file(options.output, to, overwrite=options.overwrite) as stream:
        whole = dataclasses.replace(reading, overlaps=reading.overlaps or "keep")
        given = _read(options, whole)
        records = sources.marked(given, options.labelled_types)
        sources.log_gaps(records, types_in(records), "The data")
        for record in records:
            project.learn(task_of(record))
        if start := options.model or options.encoder:
            _warn_if_learnt(start, options.train, records)
        judged = sorted(_verdicts(records, options, whole), key=lambda pair: pair[0])
        verdicts = [verdict._replace(record=given[place]) for place, verdict in judged]
        worst = heapq.nlargest(options.top, verdicts, key=lambda verdict: verdict.doubt)
        _write(worst, stream, to, options.train, project)
    logger.info(
        "The model would change %d of %d records. The %d most doubted are written.",
        sum(any(finding.kind != UNSURE for finding in one.findings) for one in verdicts),
        *(len(records), len(worst)),
    )


def deal(records: Sequence[Record], folds: int, seed: int) -> list[int]:
    """Returns each record's fold. Duplicates share one, or a slip would vouch for its copy.

    A document's sentences do not: how it labels a name elsewhere is the best evidence there is.
    """
    labelled = {wording(record) for record in records if record.entities}
    texts = sorted(set(map(wording, records)))
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    # Those with entities are dealt first, so that every fold has its share of them.
    shuffled.sort(key=lambda text: text not in labelled)
    fold_of = {text: place % folds for place, text in enumerate(shuffled)}
    return [fold_of[wording(record)] for record in records]


def cross_validated(
    records: Sequence[Record], options: ReviewOptions
) -> Iterator[tuple[Tagger, list[int]]]:
    """Yields each fold's model, and the places of the records that it never met."""
    # `review --model` needs no JAX for an ONNX export.
    from debias_jax.training.initialisation import with_encoder
    from debias_jax.training.runner import trained
    from debias_jax.training.setup import set_up

    # Nothing is written, so the folder is only a name, and --overwrite is for the review alone.
    flags = options.changed() | {"output_dir": "review", "overwrite": False}
    config = with_encoder(TrainConfig.among(flags))
    dealt = deal(records, options.folds, options.seed)
    if len({fold for fold, r in zip(dealt, records, strict=True) if r.entities}) < options.folds:
        raise InputError(
            f"fewer than {options.folds} different texts have an entity, which is too few to "
            "cross-validate. Give --model, or label more.",
            ", ".join(options.train),
        )
    learnable = settled(records, config.splits.overlaps)
    for fold in range(options.folds):
        others = [record for record, own in zip(learnable, dealt, strict=True) if own != fold]
        logger.info("Fold %d of %d: training on %d records.", fold + 1, options.folds, len(others))
        held = [place for place, own in enumerate(dealt) if own == fold]
        yield trained(*set_up(config, others, ())), held


def _read(options: ReviewOptions, reading: ReadOptions) -> list[Record]:
    if not options.model:
        return list(read_labelled(options.train, reading, split="train"))
    # The reader would warn of each renamed type that only the model has.
    mapping, plain = parse_type_map(reading.type_map), dataclasses.replace(reading, type_map=())
    return [map_types(r, mapping) for r in read_labelled(options.train, plain, split="train")]


def _verdicts(
    records: Sequence[Record], options: ReviewOptions, reading: ReadOptions
) -> Iterator[tuple[int, Verdict]]:
    """Yields the place and the verdict of each record that has words."""
    mapping: Mapping[str, str] = {}
    judges: Iterator[tuple[Tagger, Sequence[int]]]
    if options.model:
        tagger = Tagger.from_options(ModelOptions.among(options.changed()))
        mapping = _mapping(types_in(records), tagger.types, parse_type_map(reading.type_map))
        judges = iter([(tagger, range(len(records)))])
    else:
        judges = cross_validated(records, options)
    for number, (tagger, places) in enumerate(judges):
        nests = tagger.overlaps and reading.overlaps == "keep"
        if not (nests or number) and (nested := [r for r in records if overlap(r.entities)]):
            logger.warning(
                "Records in which only the longest of overlapping spans is judged: %d (first at "
                "%s). A model with --head=span judges them all.",
                *(len(nested), nested[0].origin),
            )
        beliefs = with_progress(word_probabilities(tagger, (records[place] for place in places)))
        for place, said in zip(places, beliefs, strict=True):
            if said.words:
                outer = said.tagged.with_entities(longest(said.tagged.entities))
                said = renamed(said if nests else dataclasses.replace(said, tagged=outer), mapping)
                said = as_labelled(records[place], said)
                yield place, judge(records[place], said, overlaps=tagger.overlaps)


def _mapping(gold: set[str], known: Sequence[str], given: Mapping[str, str]) -> Mapping[str, str]:
    """Returns how to rename the model's types, after checking that they suit the labels."""
    mapping = {name: given.get(name, name) for name in known}
    if is_untyped(gold):
        return {old: new if new == DROPPED else UNTYPED for old, new in mapping.items()}
    ours = set(mapping.values()) - {DROPPED}
    if is_untyped(ours) and len(gold) == 1:
        return dict.fromkeys(known, *gold)
    check_model_types(gold, ours, "model")
    if unused := ours - gold:
        logger.warning(
            "The labels have no %s. Such a type is ignored, unless --type_map=OLD=NEW asks for it.",
            listed(unused),
        )
    return {old: new if new in gold or old in given else DROPPED for old, new in mapping.items()}


def _warn_if_learnt(model: str, paths: Sequence[str], records: Sequence[Record]) -> None:
    """A run knows its files' names, and what it held out of them, which a later export has too."""
    if not (run := RunFolder.find(model)):
        return
    then = run.manifest().config
    same = {*map(os.path.realpath, paths)} & {*map(os.path.realpath, then.get("train", ()))}
    held = {r.text for r in run.dev_records()} if run.has_dev and not then.get("dev") else set()
    texts = {record.text for record in records}
    if same or (texts - held and len(texts & held) > len(held) / 2):
        logger.warning(
            "%s seems to have trained on these records, so it has learnt their mistakes. "
            "Cross-validation from a pretrained encoder, which is the default, finds more.",
            model,
        )


def _write(
    verdicts: Sequence[Verdict], stream: TextIO, to: str, inputs: Sequence[str], project: Project
) -> None:
    """Writes the verdicts in their order: as a page, as tasks of Label Studio, or as JSON Lines."""
    losses = Losses()
    pieces: Iterator[str]
    if to == "html":
        pieces = page(
            (verdict.record for verdict in verdicts),
            inputs,
            subject="Doubted labels",
            body=lambda row, _, tags: _card(verdicts[row], tags),
        )
    elif to == "label_studio":
        pieces = json_array(
            as_task(one.proposed, project, losses, one.record.entities, 1 - one.doubt)
            for one in verdicts
        )
    else:
        pieces = (json_line(_line(verdict)) + "\n" for verdict in verdicts)
    write_pieces(pieces, stream, to, losses)


def _line(verdict: Verdict) -> dict[str, Any]:
    """The worst finding, and then the record as it is labelled."""
    record, (worst, *others) = verdict.record, [finding.to_json() for finding in verdict.findings]
    rest, task = record.to_json(), task_of(record)
    line: dict[str, Any] = {"id": rest.pop("id")} if record.id is not None else {}
    if task and task.fields.get("id", record.id) != record.id:
        line["task"] = task.fields["id"]
    line |= {"origin": record.origin, **worst, "others": others}
    for name, value in rest.items():
        while name in line:
            name = f"input_{name}"
        line[name] = value
    return line


def _card(verdict: Verdict, tags: Tags) -> str:
    """The text as it is labelled, with the doubted spans underlined, and a line for each."""

    def underlined(entity: Entity, named: bool) -> tuple[str, str]:
        return ("<u>", "</u>") if entity.type == _DOUBTED else tags(entity, named)

    record, spans = verdict.record, {(f.span.start, f.span.end) for f in verdict.findings}
    shown = record.with_entities([*(Entity(*span, _DOUBTED) for span in spans), *record.entities])
    lines = "".join(f"<div>{_remark(finding, tags)}</div>" for finding in verdict.findings)
    return f'<p dir="auto">{marked(shown, underlined)}</p><div class="findings">{lines}</div>'


def _remark(finding: Finding, tags: Tags) -> str:
    def chip(entity: Entity) -> str:
        if entity.type == NO_LABEL:
            return f"<bdi>{escaped(entity.text)}</bdi>"
        whole = Entity(0, len(entity.text), entity.type, score=entity.score)
        return f"<bdi>{marked(Record(entity.text, (whole,)), tags)}</bdi>"

    after = " ".join(map(chip, finding.replacement)) or "<small>no label</small>"
    change = "<small>has no likelier label</small>" if finding.kind == UNSURE else f"→ {after}"
    kind = escaped(finding.kind.replace("_", " "))
    return f"<small>doubt <b>{finding.doubt:.5f}</b>, {kind}</small> {chip(finding.span)} {change}"
