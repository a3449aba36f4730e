"""Turns settings and records into all that a run needs before its first step."""

import dataclasses
import hashlib
import importlib.metadata
import json
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from debias_jax.config.manifest import Manifest
from debias_jax.config.train import TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.encoding.subwords import Subwords
from debias_jax.encoding.windows import Windower
from debias_jax.errors import InputError
from debias_jax.models import runtime
from debias_jax.models.network import Network
from debias_jax.scoring.entity_types import types_in
from debias_jax.storage.loading import load_encoder
from debias_jax.training.data import masking
from debias_jax.training.data.batches import Batcher
from debias_jax.training.data.bias_scores import BiasScores
from debias_jax.training.data.examples import Labeller
from debias_jax.training.data.mention_pool import read_pool
from debias_jax.training.data.sampler import Sampler
from debias_jax.training.steps.objective import Bias, Objective
from debias_jax.training.steps.starting import starting_weights, tags_after
from debias_jax.training.steps.step import Hyperparameters, State, initial_state, replicate

logger = logging.getLogger(__name__)

_LIBRARIES = (
    "debias-jax",
    "jax",
    "flax",
    "optax",
    "orbax-checkpoint",
    "tokenizers",
    "transformers",
)
_SMOOTHING = {"pmi": 100.0, "frequency": 0.0}


@dataclasses.dataclass(frozen=True)
class Setup:
    """A run, ready to start. Its `config` has every default filled in."""

    config: TrainConfig
    manifest: Manifest
    subwords: Subwords
    sampler: Sampler
    batcher: Batcher
    objective: Objective
    settings: Hyperparameters
    total_steps: int


def set_up(
    config: TrainConfig, train: Sequence[Record], dev: Sequence[Record]
) -> tuple[Setup, State]:
    """Loads the encoder, encodes the corpus, and returns the plan with the starting state."""
    runtime.prepare()
    types, source = sorted(types_in(train)), load_encoder(config.encoder)
    # A head that is trained on has a shift of O that suits the way it decoded.
    decoding = config.decoding or source.reading.get("decoding", "viterbi")
    config = dataclasses.replace(
        config,
        decoding=decoding,
        mask_types=masking.mask_types(config, types, source.placeholder_types),
        mask_probability=masking.mask_probability(config),
    )
    if "pmi" in config.regime and config.bias in _SMOOTHING and not config.bias_table:
        smoothing = _or(config.bias_smoothing, _SMOOTHING[config.bias])
        config = dataclasses.replace(config, bias_smoothing=smoothing)
    shape = source.architecture.with_dropout(config.dropout)
    splitter, subwords = Splitter.like(train), Subwords(source.tokenizer)
    manifest = Manifest(
        architecture=shape,
        tags=tags_after(source, types),
        max_length=config.max_length,
        joiners=splitter.joiners,
        placeholder_types=config.mask_types,
        crf=config.head != "linear",
        lstm_size=config.lstm_size if config.head == "bilstm_crf" else 0,
        decoding=decoding,
        libraries=_versions(),
    )
    weights = starting_weights(source, manifest, config, train, subwords)

    _report_cut_words(train, splitter)
    data = {"train": _fingerprint(train), "dev": _fingerprint(dev)}
    windower = Windower(subwords, splitter, config.max_length, config.mask_types)
    labeller = Labeller(windower, _numbered(manifest.tags))
    bias = None
    if scores := _bias_scores(config, manifest, train, windower):
        config = dataclasses.replace(config, bias_unit=scores.unit)
        bias = Bias(
            scores.table(subwords),
            np.float32(config.length_lambda),
            np.float32(config.bias_strength),
        )
        if scores.unit == "word":
            labeller = dataclasses.replace(labeller, word_units=_numbered(scores.spellings))
        if config.bias_table:
            content = json.dumps([scores.spellings, scores.values.tolist()]).encode()
            digest = hashlib.sha256(content).hexdigest()
            data["bias_table"] = {"records": len(scores.spellings), "sha256": digest}
    if pool := read_pool(config, types, windower):
        data["mention_pool"] = _fingerprint(pool)
    sampler = Sampler(train, labeller, config, pool)
    config = _with_defaults(config, shape.hidden, sampler.steps_per_epoch)

    half = config.precision == "bf16" or (config.precision == "auto" and not runtime.on_cpu())
    network = Network.of(manifest, "bfloat16" if half else "float32")
    objective = Objective(network, config.fusion, config.freeze_encoder)
    setup = Setup(
        config=config,
        manifest=dataclasses.replace(manifest, config=dataclasses.asdict(config), data=data),
        subwords=subwords,
        sampler=sampler,
        batcher=Batcher.plan(
            sampler, config, shape.hidden, jax.device_count(), cpu=runtime.on_cpu()
        ),
        objective=objective,
        settings=replicate(_hyperparameters(config, bias)),
        total_steps=config.total_steps(sampler.steps_per_epoch),
    )
    return setup, initial_state(objective, weights)


def _with_defaults(config: TrainConfig, hidden: int, steps_per_epoch: int) -> TrainConfig:
    steps = config.total_steps(steps_per_epoch)
    rate = _or(config.learning_rate, min(5e-5 * (768 / hidden) ** 2, 5e-4))
    # At an encoder's rate, transitions and a BiLSTM would hardly leave their starting values.
    slow_head = config.head == "linear" and not config.freeze_encoder
    return dataclasses.replace(
        config,
        max_steps=steps,
        steps_per_call=config.steps_per_call or (1 if runtime.on_cpu() else 8),
        learning_rate=rate,
        head_learning_rate=_or(config.head_learning_rate, rate if slow_head else max(rate, 2e-3)),
        warmup_steps=_or(config.warmup_steps, steps // 10),
    )


def _hyperparameters(config: TrainConfig, bias: Bias | None) -> Hyperparameters:
    return Hyperparameters(
        seed=np.uint32(config.seed),
        learning_rate=np.float32(config.learning_rate),
        head_learning_rate=np.float32(config.head_learning_rate),
        warmup_steps=np.int32(config.warmup_steps or 0),
        total_steps=np.int32(config.max_steps or 0),
        weight_decay=np.float32(config.weight_decay),
        max_grad_norm=np.float32(config.max_grad_norm),
        bias=bias,
    )


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _or(given: Any, default: Any) -> Any:
    return default if given is None else given


def _bias_scores(
    config: TrainConfig, manifest: Manifest, train: Sequence[Record], windower: Windower
) -> BiasScores | None:
    if "pmi" not in config.regime:
        return None
    if config.bias_table:
        scores = BiasScores.read(
            config.bias_table, manifest.tags, windower.subwords, config.encoding
        )
        if config.bias_unit not in (None, scores.unit):
            raise InputError(
                f"its rows are {scores.unit}s. Leave --bias_unit={config.bias_unit} out.",
                config.bias_table,
            )
        return scores
    subwords = None if config.bias_unit == "word" else windower.subwords
    counts = BiasScores.count(train, manifest.tags, windower.splitter, subwords)
    return counts.scored(config.bias, config.bias_smoothing or 0.0, config.seed)


def _report_cut_words(train: Sequence[Record], splitter: Splitter) -> None:
    cut = 0
    for record in train:
        if record.entities:
            words = splitter.words(record)
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            cut += sum(e.start not in starts or e.end not in ends for e in record.entities)
    if cut:
        logger.warning(
            "%d training spans start or end inside a word. The model learns to tag the whole word.",
            cut,
        )


def _fingerprint(records: Sequence[Record]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for record in records:
        spans = [(entity.start, entity.end, entity.type) for entity in record.entities]
        digest.update(json.dumps([record.text, record.words, spans]).encode())
    return {"records": len(records), "sha256": digest.hexdigest()}


def _versions() -> dict[str, str]:
    # A checkout that is run in place has no metadata of its own.
    return {
        name: found.version
        for name in _LIBRARIES
        for found in importlib.metadata.distributions(name=name)
    }
