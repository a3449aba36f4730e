"""Turns settings and records into all that a run needs before its first step."""

import collections
import dataclasses
import hashlib
import importlib.metadata
import json
import logging
from collections.abc import Iterable, Sequence
from typing import Any, cast

import jax
import numpy as np

from debias_jax.config.manifest import FORMAT_VERSION, HeadOptions, Manifest
from debias_jax.config.methods import BiasOptions, MaskOptions, RobustOptions
from debias_jax.config.model import DictionaryOptions
from debias_jax.config.train import HEAD_RATE, ScheduleOptions, TrainConfig, default_learning_rate
from debias_jax.corpus.record import REJECTED_SPANS, Entity, Record, intent_of, intents_in, longest
from debias_jax.corpus.splitter import Splitter
from debias_jax.errors import InputError
from debias_jax.evaluation.alignment import types_in
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.normalise import surface
from debias_jax.models import runtime
from debias_jax.models.heads import head_class, tags_for, types_of
from debias_jax.models.network import Network
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import Windower
from debias_jax.storage import given_dictionary
from debias_jax.storage.pretrained import load_encoder
from debias_jax.training import early_exit, initialisation, masked_entity
from debias_jax.training.agreement import agreement_of
from debias_jax.training.augment import read_pool
from debias_jax.training.batching import Batcher
from debias_jax.training.examples import Labeller
from debias_jax.training.initialisation import starting_weights
from debias_jax.training.model_selection import EXIT_THRESHOLDS, ModelSelection
from debias_jax.training.pmi import BiasScores, smoothing_of
from debias_jax.training.sampler import Sampler
from debias_jax.training.step import (
    GATE,
    Bias,
    Hyperparameters,
    Objective,
    State,
    initial_state,
    replicate,
)
from debias_jax.training.teachers import ModelLabelled, Taught, soft_labels_of

logger = logging.getLogger(__name__)

_PLACES_NAMED = 5
# A corpus is refused if this share of its texts is in a script that the encoder lacks,
_UNREAD_SHARE = 0.2
# or if this share of a type's spans, and at least so many, start or end inside a word.
_CUT_SHARE, _CUT_SPANS = 0.2, 3
# Every epoch may read a word's letters again, to mask or to list it.
_LONGEST_WORD = 100_000
_LIBRARIES = "debias-jax jax flax optax orbax-checkpoint tokenizers transformers"


@dataclasses.dataclass(frozen=True)
class Setup:
    """A run, ready to start. Its `config` has every default filled in.

    Attributes:
        accelerated: Whether the steps leave the host's cores free for other work.
        seen: The surfaces of the training split's names.
    """

    config: TrainConfig
    manifest: Manifest
    subwords: Subwords
    dictionary: Dictionary | None
    sampler: Sampler
    batcher: Batcher
    objective: Objective
    settings: Hyperparameters
    total_steps: int
    selection: ModelSelection
    accelerated: bool
    seen: frozenset[str]


def set_up(
    config: TrainConfig,
    train: Sequence[Record],
    dev: Sequence[Record],
    begun: Manifest | None = None,
) -> tuple[Setup, State]:
    """Returns the plan with the starting state. `begun` describes the run, if it is resumed."""
    runtime.prepare()
    config = initialisation.with_encoder(config)
    encoder = str(config.encoder)
    pretrained = load_encoder(encoder)
    config = initialisation.inherited_flags(config, pretrained, train)
    config = _as_the_model_needs(config, pretrained.manifest, train)
    dictionary = given_dictionary(config.part(DictionaryOptions))
    if config.learn_names and dictionary is None:
        raise InputError("--learn_names has no list to act on. Add --dictionary=FILE.")
    learns = dictionary is not None and config.learn_names is not False
    config = dataclasses.replace(config, learn_names=learns)
    subwords = Subwords(pretrained.tokenizer)
    manifest = _describe(config, pretrained.manifest, train, dictionary)
    # An earlier release's run inherited nothing, and its weights fit the model that it described.
    earlier = begun if begun and begun.format_version < FORMAT_VERSION else None
    if earlier:
        manifest = dataclasses.replace(
            manifest, joiners=earlier.joiners, ordinary_hint=earlier.ordinary_hint
        )
    else:
        manifest = initialisation.inherited_manifest(manifest, config, pretrained, train)
    windower = Windower.of(manifest, subwords)
    labeller = Labeller(windower, types_of(manifest.tags), manifest.overlaps, manifest.intents)
    entities = (labeller.entities(windower.splitter.words(r), r.entities) for r in train)
    head_settings = head_class(manifest.head).settings(config.part(HeadOptions), entities)
    if not earlier:
        head_settings = initialisation.inherited_spans(head_settings, pretrained.manifest)
    elif earlier.head == manifest.head:
        head_settings = dict(earlier.head_settings)
    manifest = dataclasses.replace(manifest, head_settings=head_settings)
    weights = starting_weights(pretrained, manifest, train, subwords, config.seed, encoder)
    if config.fusion != "product":
        weights[GATE] = np.zeros(manifest.architecture.hidden, np.float32)

    config, sampler, bias, data = _training_data(config, train, dev, labeller, manifest, dictionary)

    network, accelerated = Network.of(manifest, config.precision), not runtime.on_cpu()
    per_epoch = sampler.steps_per_epoch
    config = _with_schedule(config, network, per_epoch)
    schedule = config.part(ScheduleOptions)
    shares = early_exit.shares_for(sampler.sample, len(network.exits))
    objective = Objective(network, config.fusion, config.freeze_encoder, shares)
    setup = Setup(
        config=config,
        manifest=dataclasses.replace(manifest, config=config.to_json(), data=data),
        subwords=subwords,
        dictionary=dictionary,
        sampler=sampler,
        batcher=Batcher.plan(sampler, schedule, network, jax.device_count(), cpu=not accelerated),
        objective=objective,
        settings=replicate(Hyperparameters.of(schedule, bias)),
        total_steps=config.total_steps(per_epoch),
        selection=ModelSelection.of(schedule, per_epoch, dev, intents=bool(config.intents)),
        accelerated=accelerated,
        seen=frozenset(surface(entity.text) for record in train for entity in record.entities),
    )
    return setup, initial_state(objective, weights)


def _as_the_model_needs(
    config: TrainConfig, before: Manifest, train: Sequence[Record]
) -> TrainConfig:
    """Fills in the defaults that depend on the model to train on from."""
    fastest = runtime.fastest_precision(before.architecture.hidden)
    precision = fastest if config.precision == "auto" else config.precision
    asked = config.early_exit
    exits = early_exit.suits(config, before, train) if asked is None else asked
    config = dataclasses.replace(
        config,
        precision=precision,
        early_exit=exits,
        labelled_types=config.labelled_types or "auto",
    )
    if "masked_entity" not in config.regime:
        return config
    masks = config.part(MaskOptions)
    types = masked_entity.mask_types(masks, sorted(types_in(train)), before.placeholder_types)
    return dataclasses.replace(
        config, mask_types=types, mask_probability=masked_entity.mask_probability(masks)
    )


def _describe(
    config: TrainConfig, before: Manifest, train: Sequence[Record], dictionary: Dictionary | None
) -> Manifest:
    if dictionary is not None and not dictionary:
        raise InputError("--dictionary lists no name. Fill it, or leave the flag out.")
    listed = dictionary.types if dictionary else types_in(train)
    intents = {*intents_in(train), *before.intents} if config.intents else ()
    known = types_of(before.tags) if "O" in before.tags else ()
    return Manifest(
        architecture=before.architecture.with_dropout(config.dropout),
        tags=tags_for({*types_in(train), *known}),
        max_length=cast(int, config.max_length),
        joiners=Splitter.like(train).joiners,
        placeholder_types=config.mask_types,
        ordinary_hint=masked_entity.takes_ordinary_hint(config.part(MaskOptions), train),
        dictionary_types=tuple(sorted(listed)) if "dictionary" in config.regime else (),
        head=str(config.head),
        intents=tuple(sorted(intents)),
        exits=early_exit.exits_for(before.architecture.layers) if config.early_exit else (),
        exit_threshold=EXIT_THRESHOLDS[0] if config.early_exit else 0.0,
        decoding=str(config.decoding),
        # A checkout that is run in place has no metadata of its own.
        libraries={
            name: found.version
            for name in _LIBRARIES.split()
            for found in importlib.metadata.distributions(name=name)
        },
    )


def _with_schedule(config: TrainConfig, network: Network, steps_per_epoch: int) -> TrainConfig:
    """Fills in the defaults that depend on the model's size and the corpus's."""
    steps, rate = config.total_steps(steps_per_epoch), config.learning_rate
    if rate is None:
        rate = default_learning_rate(network.architecture.hidden)
    defaults = {
        "steps_per_call": 1 if runtime.on_cpu() else 8,
        "head_learning_rate": max(rate, HEAD_RATE),
        "warmup_steps": steps // 10,
    }
    unset = {name: value for name, value in defaults.items() if getattr(config, name) is None}
    return dataclasses.replace(config, max_steps=steps, learning_rate=rate, **unset)  # type: ignore[arg-type]


def _training_data(
    config: TrainConfig,
    train: Sequence[Record],
    dev: Sequence[Record],
    labeller: Labeller,
    manifest: Manifest,
    dictionary: Dictionary | None,
) -> tuple[TrainConfig, Sampler, Bias | None, dict[str, Any]]:
    """Reads the other inputs that the settings name, and encodes the corpus.

    Returns the settings with the bias table's defaults filled in, and last the manifest's `data`.
    """
    windower, robust, bias = labeller.windower, config.part(RobustOptions), None
    windower.subwords.check_script([*train, *dev], _UNREAD_SHARE)
    _check_learnable([r for r in train if not isinstance(r, ModelLabelled)], labeller)
    data = _fingerprints(config, train, dev, dictionary)
    if any(map(soft_labels_of, train)):
        takes = head_class(manifest.head).takes_soft_labels
        labeller = dataclasses.replace(labeller, soft_labels=takes)
        if not takes:
            logger.info(
                "--head=%s learns the teacher's entities, not its probabilities.", config.head
            )
    if agreement := agreement_of(train, labeller.types, windower.splitter):
        labeller = dataclasses.replace(labeller, agreement=agreement)
        gaps = ([sorted(r.unlabelled(labeller.types)), r.extra.get(REJECTED_SPANS)] for r in train)
        data["partial_labels"] = _fingerprint(len(train), gaps)
    if "pmi" in config.regime:
        options = config.part(BiasOptions)
        scores = BiasScores.of(
            options, train, manifest.tags, windower, config.seed, config.encoding
        )
        config = dataclasses.replace(
            config, bias_unit=scores.unit, bias_smoothing=smoothing_of(options)
        )
        factors = np.float32(options.length_lambda), np.float32(options.bias_strength)
        bias = Bias(scores.table(windower.subwords), *factors)
        labeller = dataclasses.replace(labeller, word_units=scores.word_rows())
        if options.bias_table:
            content = [[scores.spellings, scores.values.tolist()]]
            data["bias_table"] = _fingerprint(len(scores.spellings), content)
    if pool := read_pool(robust, sorted(types_in(train)), windower):
        data["mention_pool"] = _of_records(pool)
    parts = config.part(ScheduleOptions), robust, config.part(MaskOptions)
    sampler = Sampler(train, labeller, *parts, pool, dictionary, bool(config.learn_names))
    return config, sampler, bias, data


def _check_learnable(train: Sequence[Record], labeller: Labeller) -> None:
    """Names places, never the mentions, which may be people."""
    cut: list[tuple[Record, Entity]] = []
    hidden = 0
    for record in train:
        if record.entities or len(record.text) > _LONGEST_WORD:
            words = labeller.windower.splitter.words(record)
            if (size := max((end - start for start, end in words), default=0)) > _LONGEST_WORD:
                raise InputError(
                    f"one word has {size:,} characters, and training takes up to "
                    f"{_LONGEST_WORD:,}. Shorten it, or leave the record out.",
                    record.origin,
                )
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            cut += [
                (record, e) for e in record.entities if e.start not in starts or e.end not in ends
            ]
            hidden += len(record.entities) - len(longest(record.entities))
    spans = collections.Counter(e.type for record in train for e in record.entities)
    for name, count in collections.Counter(e.type for _, e in cut).most_common():
        if count >= max(min(_CUT_SPANS, spans.total()), _CUT_SHARE * spans[name]):
            raise InputError(
                f"{count:,} of the {spans[name]:,} {name} spans start or end inside a word, and a "
                f"model tags only whole words: {_places([at for at in cut if at[1].type == name])}."
                " Correct their offsets, or widen them to whole words. To tag parts of words, give "
                'every record "words" that are cut there, in training and in prediction.'
            )
    if cut:
        logger.warning(
            "%d training spans start or end inside a word, so the model learns to tag the whole "
            "word: %s.",
            *(len(cut), _places(cut)),
        )
    if hidden and not labeller.overlaps:
        logger.warning(
            "%d training spans overlap a longer one, and only --head=span learns those.", hidden
        )


def _places(spans: Sequence[tuple[Record, Entity]]) -> str:
    places = [
        f"{record.origin or 'a record'}{'' if record.id is None else f' (id {record.id})'}, "
        f"characters {entity.start} to {entity.end}"
        for record, entity in spans[:_PLACES_NAMED]
    ]
    return "; ".join(places + ["and more"] * (len(spans) > len(places)))


def _fingerprints(
    config: TrainConfig,
    train: Sequence[Record],
    dev: Sequence[Record],
    dictionary: Dictionary | None,
) -> dict[str, Any]:
    """Returns the size and hash of each input, for the manifest's `data`."""
    own = [record for record in train if not isinstance(record, ModelLabelled)]
    data = {"train": _of_records(own), "dev": _of_records(dev)}
    if labelled := [record for record in train if isinstance(record, Taught)]:
        data["taught"] = _fingerprint(len(labelled), map(Taught.to_row, labelled))
    if any(isinstance(record, ModelLabelled) for record in dev):
        data["dev"]["model_labelled"] = True
    if config.intents:
        names = list(map(intent_of, [*train, *dev]))
        data["intent_labels"] = _fingerprint(len(names) - names.count(None), names)
    if dictionary:
        data["dictionary"] = {"records": len(dictionary), "sha256": dictionary.digest()}
    return data


def _of_records(records: Sequence[Record]) -> dict[str, Any]:
    rows = ([r.text, r.words, [(e.start, e.end, e.type) for e in r.entities]] for r in records)
    return _fingerprint(len(records), rows)


def _fingerprint(size: int, rows: Iterable[Any]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(json.dumps(row).encode())
    return {"records": size, "sha256": digest.hexdigest()}
