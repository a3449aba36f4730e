"""Distillation: decides what a run learns from teachers, and from the tagger it starts from."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple, cast

from debias_jax.config.model import NO_DICTIONARY, ModelOptions
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.reading import read_texts
from debias_jax.corpus.record import Record, intents_in, settled, with_intent_fields
from debias_jax.corpus.rewrites import renamed
from debias_jax.corpus.sameness import marks, without, wording
from debias_jax.corpus.tags import DROPPED, parse_type_map
from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import check_spelling, listed, types_in
from debias_jax.evaluation.sources import labelled_only_for, marked
from debias_jax.models.heads import types_of
from debias_jax.storage.pretrained import load_encoder, stored_tags
from debias_jax.storage.run import RunFolder
from debias_jax.training import distributed, rehearsal, splits, teachers
from debias_jax.training.resume import OtherRun, begun
from debias_jax.training.teachers import (
    ModelLabelled,
    Taught,
    TeacherModel,
    filled_in,
    models_named,
    predictions,
)

logger = logging.getLogger(__name__)


class Distilled(NamedTuple):
    """What models add to a run.

    Attributes:
        own: The user's training records, with what models add of the types that they lack.
        held: Model-labelled records that stand in for a dev split, where there is no other.
        types: Those of the user's labels, if models bring others.
        copies: The value of `--teacher_copies`.
        answers: What the run's folder keeps. Only process 0 has it, and `old_score`.
        old_score: That of the tagger that the run starts from.
    """

    own: Sequence[Record]
    records: Sequence[Record] = ()
    held: Sequence[Record] = ()
    types: Sequence[str] = ()
    copies: int | None = None
    answers: teachers.StoredAnswers | None = None
    old_score: rehearsal.OldScore | None = None


def shared(task: Callable[[], Distilled], train: Sequence[Record]) -> Distilled:
    """Process 0 asks the models and tells the others, whose devices might round otherwise."""
    led = distributed.each(lambda: task() if distributed.leads() else None)

    def message() -> list[Any]:
        assert led
        changed = [new if isinstance(new, Taught) else None for new in led.own]
        parts = cast(list[list[Taught | None]], [changed, led.records, led.held])
        rows = ([one and (one.to_row(), one.origin) for one in part] for part in parts)
        return [*rows, led.types, led.copies]

    *parts, types, copies = distributed.lead(message)
    if led:
        return led
    changed, records, held = ([one and ModelLabelled.from_row(*one) for one in p] for p in parts)
    own = [
        Taught.of(old.with_entities(new.entities), new.soft_labels).with_labelled_types(
            new.labelled_types
        )
        if new
        else old
        for old, new in zip(_own(train, types), changed, strict=True)
    ]
    return Distilled(own, records, held, types, copies)


@dataclasses.dataclass(frozen=True)
class _Panel:
    """All who label for a run.

    Attributes:
        models: The teachers, and last the tagger that the run starts from, if it has `old` types.
        texts: `--unlabelled`, or the predictions that `--teacher` names if they are `predicted`.
        ours, theirs, old: The types of the user's labels, the teachers' and that tagger's.
        whole: Whether every record counts as labelled for every type.
    """

    models: Sequence[TeacherModel]
    texts: Sequence[Record]
    predicted: bool
    ours: set[str]
    theirs: set[str]
    old: set[str]
    whole: bool

    @classmethod
    def of(
        cls, config: TrainConfig, run: RunFolder, train: Sequence[Record], ours: set[str]
    ) -> "_Panel":
        model, renamed = _models(config, run), parse_type_map(config.type_map)
        models = [model(ModelOptions(model=name), renamed) for name in models_named(config.teacher)]
        predicted, whole = bool(config.teacher) and not models, config.labelled_types == "all"
        texts = _texts(config, train, predicted=predicted)
        theirs = types_in(texts).union(*(one.types for one in models))
        # A stopped run goes on with the types that it began with.
        if not begun(run, config):
            check_spelling(ours, theirs, "teacher")
        if old := rehearsal.old_types(config, ours | theirs):
            dropped = dict.fromkeys(set(types_of(stored_tags(str(config.encoder)))) - old, DROPPED)
            unlisted = NO_DICTIONARY if config.dictionary == NO_DICTIONARY else ()
            models.append(model(ModelOptions(model=config.encoder, dictionary=unlisted), dropped))
        if predicted and old - ours - theirs:
            texts = labelled_only_for(texts, ours | theirs)
        return cls(models, texts, predicted, ours, theirs, old, whole)

    def label(self, records: Sequence[Record]) -> list[Record]:
        """Returns the records with the panel's labels alone."""
        first = map(ModelLabelled.of, records) if self.predicted else self.models[0].label(records)
        every = self.ours | self.theirs | self.old
        return [
            record
            if record.unlabelled(every) and not self.whole
            else record.with_labelled_types(None)
            for record in filled_in(list(first), self.models)
        ]


def distil(
    config: TrainConfig,
    run: RunFolder,
    train: Sequence[Record],
    dev: Sequence[Record],
    test: Sequence[Record],
) -> Distilled:
    """Has the teachers, and the tagger that the run starts from, label what the user has not."""
    names, ours = models_named(config.teacher), types_in(train or dev)
    where = ", ".join(map(str, config.teacher or config.unlabelled))
    old = rehearsal.old_types(config, ours)
    _check_flags(config, names, run, rehearses=bool(old))
    if not (where or old - ours or any(record.unlabelled(old) for record in train)):
        return Distilled(train, copies=config.teacher_copies)
    panel = _Panel.of(config, run, train, ours)
    types = sorted(ours) if (panel.theirs | panel.old) - ours and not panel.whole else []
    train, scored = _own(train, types), [*dev, *test, *(rehearsal.old_dev(config) if old else ())]
    shunned = marks([*scored, *(splits.test_texts(config) if where else ())])
    originals = panel.label(_usable(panel.texts, train, shunned))
    if config.teacher and originals and not types_in(originals):
        raise InputError("the teacher found no entity, so it has nothing to teach.", where)

    held: list[Record] = []
    if originals and not dev:
        rest, held = splits.hold_out(originals, where, splits.stored_dev(config))
        shunned |= marks(held)
        originals = panel.label(_apart(rest, shunned))
        logger.warning(
            "The dev split is model-labelled, so its F1 tells only how well the model copies its "
            "teacher. Label some records and give --dev, to learn how good it is."
        )
    own, before = settled(filled_in(train, panel.models), config.splits.overlaps), None
    rounds = config.copies_of(len(train) + len(originals) or 1) if names else 0
    copies = panel.label(_apart(swapped_copies([*own, *originals], rounds), shunned))
    if kept := rehearsal.at_risk(train, panel.old - panel.theirs):
        logger.info(
            "The data is not labelled for %s, so %s labels those, and rehearses them. "
            "--labelled_types=all would unlearn them.",
            *(listed(kept), config.encoder),
        )
        strewn = _apart(list(rehearsal.copies(config, train, panel.models[-1])), shunned)
        copies += filled_in(list(map(ModelLabelled.of, strewn)), panel.models)
        before = rehearsal.OldScore.of(config, panel.models[-1].tagger, kept)

    records = splits.within_overlaps(config, [*originals, *copies])
    if not (gained := sum(isinstance(record, Taught) for record in own)) and not records:
        raise InputError("no text is left for the teacher. Give new ones as --unlabelled.", where)
    if config.teacher:
        splits.check(config, [*own, *records], dev or held, where)
        if train and config.intents and not intents_in(records):
            logger.warning("The teacher gives no intents, so its records teach only entities.")
    logger.info(
        "Model-labelled records: %d texts, and %d copies with swapped names.%s",
        *(len(originals), len(copies)),
        f" Your records that gain the labels of other types: {gained}." * bool(gained),
    )
    hashes = ",".join(model.hash for model in panel.models)
    used = [row for model in panel.models for row in model.used.values()]
    answers = teachers.StoredAnswers(hashes, sorted(marks(records)), used)
    copied = rounds if config.teacher else config.teacher_copies
    return Distilled(own, records, held, types, copied, answers, before)


def _own(train: Sequence[Record], types: Sequence[str]) -> Sequence[Record]:
    """The user's records are not labelled for a type that only a model has."""
    return labelled_only_for(train, set(types)) if types else train


def _texts(config: TrainConfig, train: Sequence[Record], *, predicted: bool) -> list[Record]:
    """Returns `--unlabelled`, or the predictions that `--teacher` names."""
    options = dataclasses.replace(config.splits, overlaps="keep")
    given = read_texts(config.unlabelled, options, split="train") if config.unlabelled else ()
    if not (texts := [text for text in given if text.text.strip()]) and config.unlabelled:
        raise InputError("there is no text here.", ", ".join(map(str, config.unlabelled)))
    if not predicted:
        return texts
    return marked(predictions(config.teacher, texts, options), config.labelled_types, train)


def swapped_copies(records: Sequence[Record], rounds: int) -> list[Record]:
    """Returns up to `rounds` new texts for each record, which give a teacher more to say.

    Each name gives way to one of its type. The run's seed plays no part, so runs that differ in
    it can share the teacher's answers.
    """
    found = collections.defaultdict(set)
    for entity in (entity for record in records for entity in record.entities):
        # A line break in a name could end the sentence that it is put in.
        found[entity.type].add(" ".join(entity.text.split()) or entity.text)
    names = {kind: sorted(texts) for kind, texts in found.items()}
    seen, copies = set(map(wording, records)), []
    for seed in range(rounds):
        for copy in renamed(records, lambda entity, rng: rng.choice(names[entity.type]), seed):
            if (text := wording(copy)) not in seen:
                seen.add(text)
                copies.append(with_intent_fields(copy, {}))
    return copies


def _check_flags(
    config: TrainConfig, models: Sequence[str], run: RunFolder, *, rehearses: bool
) -> None:
    if not (config.teacher or rehearses) and (config.unlabelled or config.teacher_copies):
        name = "unlabelled" if config.unlabelled else "teacher_copies"
        raise InputError(f"--{name} would have no effect. Add --teacher, or a tagger as --encoder.")
    if not (models or rehearses) and config.teacher_copies:
        raise InputError(
            "A file of predictions cannot label copies. Leave --teacher_copies out; "
            "--mention_replacement swaps names and keeps their labels."
        )
    if models and not (config.unlabelled or config.train or config.dataset):
        raise InputError("The teacher has no text to label. Give --unlabelled=FILES.")
    for model in models:
        if Path(model).expanduser().resolve() == run.path.resolve():
            raise InputError(
                "the student would replace its teacher. Give another --output_dir.", model
            )


def _models(
    config: TrainConfig, run: RunFolder
) -> Callable[[ModelOptions, Mapping[str, str]], TeacherModel]:
    """Labelling can take hours, so a run that is bound to be refused is refused before it."""
    before = teachers.kept(run, answers=True)
    stopped = begun(run, config)

    @functools.cache
    def before_asking(change: str) -> None:
        if stopped and before:
            raise OtherRun(
                change if config.teacher else "--encoder or the texts have changed", run.path
            )
        if stopped and "taught" not in stopped.data:
            raise OtherRun("no model labelled its texts", run.path)
        if config.teacher:
            load_encoder(str(config.encoder))

    return functools.partial(TeacherModel, before=before, before_asking=before_asking)


def _apart(records: Sequence[Record], shunned: Set[str]) -> list[Record]:
    return [part for record in records for part in without(record, shunned)]


def _usable(texts: Sequence[Record], train: Sequence[Record], shunned: Set[str]) -> list[Record]:
    """Leaves out what is scored, and what has labels of the user's own."""
    labelled = set(map(wording, train))
    new = [text for text in texts if wording(text) not in labelled]
    if len(new) < len(texts):
        logger.info("Texts that keep their labels of --train: %d.", len(texts) - len(new))
    parts = [without(text, shunned) for text in new]
    if cut := [text for text, left in zip(new, parts, strict=True) if left != [text]]:
        logger.warning(
            "Texts that the dev or test split has too, whole or a sentence of them: %d (first at "
            "%s). What they share is not trained on.",
            *(len(cut), cut[0].origin),
        )
    return [part for left in parts for part in left]
