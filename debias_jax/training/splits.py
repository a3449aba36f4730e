"""Reads the training and dev splits, and holds a dev split out where there is none."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterable, Sequence, Set
from pathlib import Path

import numpy as np

from debias_jax.config.manifest import FORMAT_VERSION
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.datasets import load_split
from debias_jax.corpus.files import STDIN
from debias_jax.corpus.reading import read_labelled, read_splits
from debias_jax.corpus.record import Record, intent_of, intents_in, overlap, settled
from debias_jax.corpus.sameness import marks, wording
from debias_jax.corpus.split_names import Split
from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import listed, types_in
from debias_jax.evaluation.sources import log_gaps, marked
from debias_jax.storage.run import RunFolder
from debias_jax.training.rehearsal import old_types

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.1
_FEWEST_DOCUMENTS = 5
# The records by which a document is known.
_OPENING = 3


def hold_out(
    records: Sequence[Record], where: str = "", stored: Set[str] = frozenset()
) -> tuple[list[Record], list[Record]]:
    """Sets about a tenth of a corpus aside as dev, by whole documents. No text is on both sides.

    Args:
        stored: What `stored_dev` gave. If the corpus has all of those texts, they are dev again.
    """
    if stored and stored <= _texts(records):
        return _parted(records, stored)
    held, whole = _by_hash(records)
    train, dev = _parted(records, held)
    if not dev or not types_in(train):
        raise InputError("there are too few different texts to hold some out. Give --dev.", where)
    logger.info(
        "No --dev: holding out %d of %d records by their text, keeping together %s.",
        *(len(dev), len(records)),
        "documents and duplicates"
        if whole
        else "duplicates (the documents are too few to hold whole ones out)",
    )
    return train, dev


def stored_dev(config: TrainConfig) -> set[str]:
    """Returns the dev texts of an earlier release's run, which may have drawn them otherwise."""
    run = _begun(config)
    earlier = run and run.has_dev and run.manifest().format_version < FORMAT_VERSION
    return _texts(run.dev_records()) if run and earlier else set()


def _parted(records: Sequence[Record], texts: Set[str]) -> tuple[list[Record], list[Record]]:
    """Returns the records that have none of the texts, and those that have one."""
    parts: tuple[list[Record], list[Record]] = [], []
    for record in records:
        parts[wording(record) in texts].append(record)
    return parts


def _by_hash(records: Sequence[Record]) -> tuple[set[str], bool]:
    """Returns the held texts, and whether they are whole documents.

    A document goes by its first records' text, since its name may follow from its place in a file.
    A held record whose text a training document has too, such as a heading, goes to training. So
    more data can move a record from dev to training, but never back.
    """
    named: dict[str | int, list[int]] = {}
    for index, record in enumerate(records):
        named.setdefault(index if record.document is None else record.document, []).append(index)
    documents, wordings = list(named.values()), list(map(wording, records))
    if not (whole := len(documents) >= _FEWEST_DOCUMENTS):
        documents = [[index] for index in range(len(records))]
    draws = np.zeros(len(records))
    for document in documents:
        # A first line alone may be a heading that many documents share.
        opening = "\n".join(wordings[index] for index in document[:_OPENING])
        digest = hashlib.sha256(opening.encode("utf-8", "surrogatepass")).digest()
        draws[document] = int.from_bytes(digest[:6]) / 2**48
    # A text is held only if all its places are. A small corpus may have no draw that low.
    worst: dict[str, float] = {}
    for text, draw in zip(wordings, draws.tolist(), strict=True):
        worst[text] = max(draw, worst.get(text, 0))
    limit = max(_DEV_SHARE, min(worst.values()))
    held = {text for text, draw in worst.items() if draw <= limit}
    return held, whole or not any(record.document for record in records)


def load_splits(
    config: TrainConfig, stored: Set[str] | None = None
) -> tuple[list[Record], list[Record]]:
    """Returns the training records, as `--overlaps` leaves them, and the whole dev records.

    With a teacher and no labels, the first is empty, and so is the second without `--dev`.

    Args:
        stored: What `stored_dev` gave, for a process that may lack the run's folder.
    """
    options = dataclasses.replace(config.splits, overlaps="keep")
    where = options.dataset or ", ".join(map(str, options.train))
    dev = list(read_labelled(options.dev, options, split="dev")) if options.dev else None
    if options.dataset:
        train = load_split(options.dataset, "train", options) or []
        dev = dev or load_split(options.dataset, "dev", options)
    elif options.train:
        wanted: list[Split] = ["train"] if dev else ["train", "dev"]
        parts = read_splits(options.train, options, *wanted)
        train, dev = parts["train"], dev or parts["dev"] or None
    else:
        return [], dev or []
    if not types_in(train):
        raise InputError("no entity is labelled here, so there is nothing to learn.", where)
    rule = options.labelled_types
    train, dev = marked(train, rule), dev and marked(dev, rule, train)
    for name, part in {"training": train, "dev": dev or []}.items():
        log_gaps(part, types_in([*train, *part]), f"The {name} data")
    if dev is None:
        train, dev = _held_out(
            config, train, where, stored_dev(config) if stored is None else stored
        )
    elif options.dev and options.split_names is not False:
        train = _apart(config, train, dev)
    if not _begun(config):
        _check_spelling(types_in([*train, *dev]), where)
    train = within_overlaps(config, train)
    # A teacher may add types and intents, so `distil` checks those splits.
    if not config.teacher:
        check(config, train, dev, where)
    return train, dev


def _begun(config: TrainConfig) -> RunFolder | None:
    return None if config.overwrite else RunFolder.find(config.output_dir)


def _held_out(
    config: TrainConfig, records: list[Record], where: str, stored: Set[str]
) -> tuple[list[Record], list[Record]]:
    """Holds out a dev split which the run that is retrained, or that teaches, has not learnt."""
    train, dev = hold_out(records, where, stored)
    own = _begun(config)
    if _texts(dev) == (_texts(own.dev_records()) if own and own.has_dev else stored):
        return train, dev
    models = (model for model in (config.encoder, *config.teacher) if isinstance(model, str))
    for run in filter(None, map(RunFolder.find, models)):
        before = run.dev_records() if run.has_dev else []
        if (mentions := run.training_mentions()) and (known := mentions.texts):
            fresh, before = ([r for r in part if not marks([r]) <= known] for part in (dev, before))
        else:
            fresh = [] if _has_moved(run, config, _texts(before), train, dev) else dev
        if len(fresh) == len(dev):
            continue
        rest, unseen = _parted(records, _texts([*fresh, *before]))
        if len(unseen) < len(dev) / 2 and not run.manifest().dev_is_model_labelled:
            ours, types = _texts(records), types_in(records)
            unseen += [r for r in before if wording(r) not in ours and types_in([r]) <= types]
        if len(rest) > len(records) / 2 and types_in(unseen) & types_in(rest):
            train, dev = rest, unseen
            logger.info("%s may have learnt those, so dev is %d others.", run.path, len(dev))
        else:
            logger.warning("%s may have learnt all of these texts, and flatters dev.", run.path)
    return train, dev


def _has_moved(
    run: RunFolder,
    config: TrainConfig,
    before: set[str],
    train: Sequence[Record],
    dev: Sequence[Record],
) -> bool:
    """Judges a run that has no hashes of its texts: it learnt whatever it did not hold out."""
    then = run.manifest().config
    held_nothing = then.get("dev") and set(then.get("train", ())) & set(map(str, config.train))
    return bool(held_nothing) or len(before & _texts(train)) > len(before & _texts(dev))


def _apart(config: TrainConfig, train: list[Record], dev: Sequence[Record]) -> list[Record]:
    """Takes a --dev out of the --train that holds it whole, unless both flags name it."""
    texts = _texts(dev)
    if not texts <= _texts(train):
        return train
    rest, _ = _parted(train, texts)
    if types_in(rest) != types_in(train) or set(config.dev) <= set(config.train):
        logger.warning("--dev is part of --train, so its F1 is that of text already learnt.")
        return train
    logger.info("--train holds all of --dev. Not trained on: %d records.", len(train) - len(rest))
    return rest


def _texts(records: Iterable[Record]) -> set[str]:
    return set(map(wording, records))


def _check_spelling(types: set[str], where: str) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(types):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"the types {first} and {name} differ only in case. Merge them with "
                f"--type_map={name}={first}, or rename one.",
                where,
            )


def test_texts(config: TrainConfig) -> list[Record]:
    """Returns the texts of the test split that comes with the training data, if there is one."""
    if config.dataset:
        return load_split(config.dataset, "test", config.splits) or []
    # A pipe has been read already.
    paths = [path for path in config.train if path != STDIN and not Path(str(path)).is_fifo()]
    return read_splits(paths, config.splits, "train", "test")["test"] if paths else []


def within_overlaps(config: TrainConfig, whole: Sequence[Record]) -> list[Record]:
    """Returns training records as `--overlaps` leaves them, and says what that costs."""
    train = settled(whole, config.splits.overlaps)
    if lost := sum(len(a.entities) - len(b.entities) for a, b in zip(whole, train, strict=True)):
        logger.warning(
            "Training spans left out in favour of a longer one that they overlap: %d (first at "
            "%s). --head=span learns them all.",
            *(lost, next(record.origin for record in whole if overlap(record.entities))),
        )
    return train


def check(config: TrainConfig, train: Sequence[Record], dev: Sequence[Record], where: str) -> None:
    """Refuses splits that cannot go together, and warns of what dev cannot tell."""
    if config.intents:
        _check_intents(train, dev, where)
    learnt = types_in(train)
    if types_in(dev) - learnt:
        learnt |= old_types(config, learnt)
    if not types_in(dev):
        kept = "intents alone choose the weights" if config.intents else "the last weights are kept"
        logger.warning("The dev split has no entity, so %s. Give a --dev.", kept)
    elif not types_in(dev) & learnt:
        raise InputError(
            f"the training types ({', '.join(sorted(types_in(train)))}) and the dev types "
            f"({', '.join(sorted(types_in(dev)))}) have none in common. "
            "Match them with --type_map.",
            where,
        )
    elif unknown := sorted(types_in(dev) - learnt):
        logger.warning("Only the dev split has %s, which cannot be learnt.", ", ".join(unknown))


def _check_intents(train: Sequence[Record], dev: Sequence[Record], where: str) -> None:
    if not (known := intents_in(record for record in train if record.text.strip())):
        raise InputError(
            'no training record has an intent. Give the utterances an "intent" field, or leave '
            "--intents out.",
            where,
        )
    if bare := [record for record in train if intent_of(record) is None]:
        logger.warning(
            "Training records without an intent, which teach only entities: %d (first at %s).",
            *(len(bare), bare[0].origin),
        )
    if not (scored := intents_in(dev)):
        logger.warning("The dev split has no intent, so only its entities are scored.")
    elif unknown := scored - known:
        logger.warning(
            "Only the dev split has these intents, which cannot be learnt: %s.", listed(unknown)
        )
