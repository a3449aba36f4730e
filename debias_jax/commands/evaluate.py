"""Scores a model, a dictionary or predictions made earlier against gold entities."""

import contextlib
import dataclasses
import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from debias_jax.commands.evaluate_inputs import FilesOrRecords, Given, Inputs, PathLike
from debias_jax.commands.evaluate_systems import (
    System,
    described,
    lined_up,
    linker_for,
    linking_section,
    stress_section,
)
from debias_jax.config.commands import EvaluateOptions, ResultOptions
from debias_jax.config.model import ModelOptions, PersonalOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import Settings
from debias_jax.corpus.record import UNTYPED, Entity, Record, settled
from debias_jax.errors import InputError, full_install
from debias_jax.evaluation import Outcome, Report, alignment
from debias_jax.evaluation.scores import counted, exposure, seqeval_table
from debias_jax.evaluation.sources import described_sources, marked
from debias_jax.evaluation.summary import as_text, report_file, seqeval_text
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.personal.database import PersonalDB

if TYPE_CHECKING:
    from debias_jax.pipeline.tagger import Tagger

logger = logging.getLogger(__name__)


def run(
    model: ModelOptions, options: EvaluateOptions, result: ResultOptions, *others: Settings
) -> None:
    arguments = {k: v for part in (model, options, *others) for k, v in part.changed().items()}
    with report_file(result.output) as stream:
        report = evaluate(**arguments)
        stream.write(json.dumps(report, indent=2) + "\n" if result.json else as_text(report))
    if result.json and options.seqeval_report:
        print(seqeval_text(report), file=sys.stderr)


@full_install("This use of evaluate")
def evaluate(
    model: "PathLike | Tagger | None" = None,
    *,
    predictions: FilesOrRecords | None = None,
    test: FilesOrRecords | None = None,
    train: FilesOrRecords | None = None,
    baseline: "FilesOrRecords | Tagger | Dictionary | None" = None,
    personal_db: PathLike | Sequence[PathLike] | PersonalDB | None = None,
    dictionary: PathLike | Sequence[PathLike] | Dictionary | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Returns the scores that `debias-jax evaluate --json` prints, as a dictionary.

        evaluate("runs/news", test="test.conll")["partitions"]["unseen"]["recall"]

    A pandas DataFrame or a Hugging Face Dataset may stand wherever `Record`s may.

    Args:
        model: What `Tagger.load` takes, or a `Tagger`. Only a run's path brings the two defaults
            below.
        predictions: Files or `Record`s, in place of a model.
        test: The gold, as files or `Record`s. By default, the run's dev split.
        train: Files or `Record`s that the system was trained on. By default, what the run keeps.
        baseline: Another model, its predictions or a `Dictionary`, to compare with.
        personal_db: Names to mask for `model`. The baseline runs without them.
        dictionary: Replaces the dictionary of `model`, while the baseline keeps its own. Without
            `model` and `predictions`, it tags alone.
        **options: Any other flag of the command but `json` and `output`, such as `dataset`,
            `type_map`, `strict`, `link` or `html`.

    Raises:
        InputError: If a file or an argument cannot be used, or predictions do not line up.
    """
    settings, how = EvaluateOptions.among(options), ReadOptions.among(options)
    ready = dictionary if isinstance(dictionary, Dictionary) else None
    if dictionary is not None and ready is None:
        options["dictionary"] = dictionary
    model_options, personal = ModelOptions.among(options), PersonalOptions.among(options)
    known = {name for part in (settings, how, model_options, personal) for name in vars(part)}
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"evaluate() got an unexpected keyword argument {unknown[0]!r}")
    # A model that is loaded here reads `--dictionary` itself.
    if ready is None and not isinstance(model, str | os.PathLike):
        ready = _listed(model_options)
    system = System.of(model, Given.of(predictions, "predictions"), ready, model_options)
    rival = None if baseline is None else System.of_baseline(baseline, model_options)
    gold, training = Given.of(test, "test"), Given.of(train, "train")
    if gold and settings.dataset:
        raise InputError("--test and --dataset both name the gold. Give one.")
    if settings.stress and (system.predictions or (rival and rival.predictions)):
        raise InputError("--stress tags new texts, so it needs models, not files of predictions.")
    inputs = Inputs(settings, how, model_options.min_score)
    system = dataclasses.replace(system, database=_database(personal_db, personal))

    # The page opens first, so that a bad path is found before the tagging and not after it.
    with report_file(settings.html) if settings.html else contextlib.nullcontext() as page:
        report, outcome, sources = _scored(system, rival, gold, training, inputs)
        inputs.check_type_map()
        if page:
            from debias_jax.evaluation.page import write_page

            write_page(page, report, outcome, sources)
    return report


def _scored(
    system: System, rival: System | None, test: Given | None, train: Given | None, inputs: Inputs
) -> tuple[Report, Outcome, dict[str, str]]:
    """Returns the report, the system's outcome, and the names of what went into them."""
    link = system.options.link
    mentions, training_name = inputs.training(train, lambda: system.mentions(link=link))
    if system.predictions and not (test or inputs.options.dataset):
        whole, column = inputs.both_columns(system.predictions)
        predicted, gold_name = lined_up(whole, column, system.role), "in the same file"
    else:
        predicted, (whole, gold_name) = [], inputs.gold(test, system.run_folder())
    truth, names = settled(whole, inputs.overlaps), system.dictionary
    types = system.types(truth, inputs)
    # Unless it is told more, a dictionary links as it does in `predict`: by its own ids.
    known = mentions if train or system.role != "dictionary" else None
    linker = linker_for(truth, known, names, types, inputs) if link else None
    sides = [predicted or system.predict(whole, inputs)]
    sides += [rival.predict(whole, inputs)] if rival else []
    whole, found = _marked(whole, sides, inputs.options.labelled_types), sides[0]
    truth, sides = settled(whole, inputs.overlaps), [list(map(counted, whole, s)) for s in sides]
    outcomes = [Outcome(truth, settled(side, inputs.overlaps), mentions, names) for side in sides]

    report, outcome = _report(outcomes, inputs, system.database)
    untyped = report["boundaries_only"]
    report["overlaps"] = _overlaps(whole, sides[0], outcomes[0], inputs.overlaps)
    rows = described_sources(whole, alignment.types_in([*whole, *found]))
    if any(row["unlabelled_types"] for row in rows):
        left_out = sum(
            len(a.entities) - len(b.entities) for a, b in zip(found, sides[0], strict=True)
        )
        report["partly_labelled"] = {"sources": rows, "predicted_left_out": left_out}
    report |= system.trained_on(truth, mentions.texts if mentions else None, told=bool(train))
    report |= system.decoding()
    if (lacking := alignment.types_in(truth) - types) and not untyped:
        report["types_lacking"] = sorted(lacking)
    if rival and not rival.predictions:
        report["baseline"] |= described(system, rival) | rival.trained_on(truth)
    if linker:
        report["linking"] = linking_section(linker, outcomes[0], boundaries_only=untyped)
    if inputs.options.stress:
        report["stress"] = stress_section(system, rival, outcomes[0], report, inputs)
    sources = {
        system.role.capitalize(): system,
        "Gold": gold_name,
        "Training": training_name,
        "Dictionary": names and f"{len(names):,} entries",
        "Baseline": rival,
    }
    return report, outcome, {key: str(source) for key, source in sources.items() if source}


def _marked(
    gold: Sequence[Record], sides: Sequence[Sequence[Record]], rule: str | None
) -> list[Record]:
    """The predictions show how common a type is, where no source of the gold has it."""
    types = alignment.types_in(gold)
    if any(alignment.is_untyped(alignment.types_in(side)) for side in (gold, *sides)):
        return marked(gold, "all")
    others = [
        Record(record.text, tuple(e for e in record.entities if e.type not in types))
        for side in sides
        for record in side
    ]
    return marked(gold, rule, others)


def _database(
    source: PathLike | Sequence[PathLike] | PersonalDB | None, options: PersonalOptions
) -> PersonalDB | None:
    if not isinstance(source, PersonalDB):
        paths: Any = () if source is None else source
        return PersonalDB.from_options(dataclasses.replace(options, personal_db=paths))
    if options.db_type_map:
        raise InputError("`db_type_map` renames a file's types. Give PersonalDB.load a `type_map`.")
    if options.sounds_like or options.db_fields:
        raise InputError("Give `sounds_like` and `fields` to the PersonalDB itself.")
    return source


def _listed(options: ModelOptions) -> Dictionary | None:
    from debias_jax.storage import given_dictionary

    return (given_dictionary(options) or Dictionary()) if options.dictionary else None


def _report(
    outcomes: Sequence[Outcome], inputs: Inputs, database: PersonalDB | None
) -> tuple[Report, Outcome]:
    """Scores the first outcome, against the second if there is one. Returns it as scored."""
    options, gold = inputs.options, outcomes[0].gold
    if not any(record.entities for record in gold):
        logger.warning("The gold holds no entity, so every score is 0. Check it and --type_map.")
    sides = [gold, *(outcome.predicted for outcome in outcomes)]
    untyped = any(alignment.is_untyped(alignment.types_in(side)) for side in sides)
    if untyped:
        logger.info("Some tags have no type, so boundaries alone are scored.")
        sides = [alignment.without_types(side) for side in sides]
    ours, *theirs = (
        dataclasses.replace(outcomes[0], gold=sides[0], predicted=side) for side in sides[1:]
    )

    report = {
        "convention": "strict" if options.strict else "lenient",
        "boundaries_only": untyped,
        "records": len(gold),
        **ours.scores(),
    }
    # One record has no spread to measure.
    resamples = options.resamples if len(gold) > 1 else 0
    if resamples:
        report["intervals"] = ours.intervals(resamples=resamples, seed=options.seed)
    if theirs:
        report["baseline"] = ours.comparison(theirs[0], resamples=resamples, seed=options.seed)
    if database is not None:
        report["personal"] = _exposure(gold, database, inputs)
    if options.seqeval_report:
        report["seqeval_report"] = seqeval_table(ours.gold, ours.predicted)
    return report, ours


def _overlaps(
    gold: Sequence[Record], predicted: Sequence[Record], scored: Outcome, rule: str
) -> Report:
    """Counts the spans that the rule of `--overlaps` kept from being scored."""
    sides = {"gold": (gold, scored.gold), "predicted": (predicted, scored.predicted)}
    lost = {
        f"{side}_left_out": sum(len(r.entities) for r in whole) - sum(len(r.entities) for r in kept)
        for side, (whole, kept) in sides.items()
    }
    remedy = {"remedy": "Give --overlaps=keep to score them."} if any(lost.values()) else {}
    return {"rule": rule, **lost, **remedy}


def _exposure(gold: Sequence[Record], database: PersonalDB, inputs: Inputs) -> Report:
    untyped = alignment.is_untyped(alignment.types_in(gold))

    def as_gold(listed: Iterable[str]) -> set[str]:
        # The list speaks the model's types, so --type_map takes it to the gold's as well.
        kept = inputs.mapped_types(listed)
        return {UNTYPED} if untyped and kept else kept

    hits = [
        [(Entity(hit.start, hit.end, ""), as_gold(hit.types)) for hit in database.find(record.text)]
        for record in gold
    ]
    return exposure(gold, hits, as_gold(database.types))
