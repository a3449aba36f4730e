"""The model that a run starts from: its weights, and what it hands on unless a flag says no."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import regex

from debias_jax.config.manifest import HEADS, LSTM_SIZE, Manifest
from debias_jax.config.model import NO_DICTIONARY
from debias_jax.config.train import BASE_ENCODER, MAX_LENGTH, SMALL_ENCODER, TrainConfig
from debias_jax.corpus.record import Record, intents_in
from debias_jax.errors import InputError
from debias_jax.lexicon.features import SHARED_HINTS, TYPE_HINTS
from debias_jax.models import runtime
from debias_jax.models.encoders.family import HINTS, PLACEHOLDERS
from debias_jax.models.heads.head import HostWeights
from debias_jax.models.heads.span_decoder import OVERLAPS
from debias_jax.models.network import INTENT_BIAS, INTENT_KERNEL, Network, Weights, exit_layer
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import feature_names
from debias_jax.storage.pretrained import Pretrained
from debias_jax.storage.run import RunFolder
from debias_jax.training.masked_entity import start_embeddings

logger = logging.getLogger(__name__)

_BETWEEN_LETTERS = regex.compile(r"(?<=\w)\W(?=\w)")


def default_encoder() -> str:
    """On a CPU, BERT-base would take hours where MiniLM takes minutes."""
    return SMALL_ENCODER if runtime.on_cpu() else BASE_ENCODER


def with_encoder(config: TrainConfig) -> TrainConfig:
    """Fills in the encoder, and the head, which decides how the corpus is read."""
    if not (encoder := config.encoder):
        encoder, device = default_encoder(), "a CPU" if runtime.on_cpu() else "an accelerator"
        logger.info("Encoder: %s, the default on %s. --encoder names another.", encoder, device)
    parent = RunFolder.find(encoder)
    head = config.head or (parent.manifest().head if parent else "linear")
    return dataclasses.replace(config, encoder=encoder, head=head)


def inherited_flags(
    config: TrainConfig, pretrained: Pretrained, train: Sequence[Record]
) -> TrainConfig:
    """Fills in the other flags that describe the model. `config` has its encoder and head."""
    before, parent = pretrained.manifest, RunFolder.find(str(config.encoder))
    regime, dictionary = [name for name in config.regime if name != "plain"], config.dictionary
    masks = () if config.regime else before.placeholder_types
    regime += ["masked_entity"] * bool(masks)
    plain, learn_names = bool(config.regime) and not regime, config.learn_names
    if parent and before.dictionary_types and not (plain or dictionary == NO_DICTIONARY):
        regime.append("dictionary")
        if not dictionary and (path := parent.dictionary_file()):
            dictionary = (str(path),)
            learn_names = before.config.get("learn_names") if learn_names is None else learn_names
    intents = bool(before.intents) if config.intents is None else config.intents
    if intents and not config.intents and not intents_in(train):
        logger.warning(
            "No training record has an intent, so the model keeps those of %s without practising "
            "them. Label some, or drop them with --nointents.",
            config.encoder,
        )
    settings = before.head_settings if config.head == before.head else {}
    # A head that is trained on has a shift of O that suits the way it decoded.
    decoding, possible = before.decoding, HEADS[str(config.head)].decodings
    return dataclasses.replace(
        config,
        regime=tuple(dict.fromkeys(regime)) or ("plain",),
        mask_types=config.mask_types or masks,
        dictionary=dictionary,
        learn_names=learn_names,
        intents=intents,
        lstm_size=config.lstm_size or settings.get("lstm_size", LSTM_SIZE),
        max_length=config.max_length or (before.max_length if pretrained.ours else MAX_LENGTH),
        decoding=config.decoding or (decoding if decoding in possible else possible[0]),
    )


def inherited_manifest(
    manifest: Manifest, config: TrainConfig, pretrained: Pretrained, train: Sequence[Record]
) -> Manifest:
    """Adds what the earlier corpus taught the model, and this one may be too small to show."""
    before = pretrained.manifest
    listed = before.dictionary_types if manifest.dictionary_types else ()
    matched = bool(manifest.placeholder_types) and config.mask_strategy == "matched"
    return dataclasses.replace(
        manifest,
        joiners=_joiners(manifest.joiners, before.joiners if pretrained.ours else "", train),
        dictionary_types=tuple(sorted({*manifest.dictionary_types, *listed})),
        ordinary_hint=manifest.ordinary_hint or (matched and before.ordinary_hint),
        consistent=config.consistent is not False and before.consistent,
    )


def inherited_spans(settings: dict[str, Any], before: Manifest) -> dict[str, Any]:
    """Lets a span head go on finding entities as wide, and as nested, as it did."""
    old = before.head_settings
    if "widest" not in settings.keys() & old.keys():
        return settings
    overlap = max(settings["overlap"], old["overlap"], key=OVERLAPS.index)
    return settings | {"widest": max(settings["widest"], old["widest"]), "overlap": overlap}


def starting_weights(
    pretrained: Pretrained,
    manifest: Manifest,
    train: Sequence[Record],
    subwords: Subwords,
    seed: int,
    where: str,
) -> Weights:
    """The encoder must be whole in the model. The rest is new, unless the model has it."""
    network = Network.of(manifest)
    new, shapes = network.head.start(np.random.default_rng(seed)), network.shapes()
    # From zero, the intent head disturbs the encoder only as far as it has learnt something.
    zeros = shapes.keys() & {PLACEHOLDERS, HINTS, INTENT_KERNEL, INTENT_BIAS}
    zeros |= {name for name in shapes if name.startswith("exits.")}
    new |= {name: np.zeros(shapes[name], np.float32) for name in zeros}
    weights = network.checked(pretrained.weights | new, where)
    if manifest.placeholder_types:
        start_embeddings(new[PLACEHOLDERS], pretrained, manifest, train, subwords)
    _keep_learnt(pretrained, manifest, new)
    if "O" in pretrained.manifest.tags:
        _keep_head(pretrained, manifest, new, where)
    _start_exits(pretrained, manifest, new)
    return weights


def _start_exits(pretrained: Pretrained, now: Manifest, new: HostWeights) -> None:
    """An exit starts as a copy of the head, but for what the model's own exit has learnt."""
    network, before = Network.of(now), pretrained.manifest
    start = network.exit_width - network.width
    ours, theirs = _matched(now.tags, before.tags)
    if (now.tags, now.head, now.intents) == (before.tags, before.head, before.intents):
        ours = theirs = list(range(network.exit_width))
    for number, part in itertools.product(range(len(now.exits)), ("kernel", "bias")):
        name = f"{exit_layer(number)}.{part}"
        new[name][..., start : start + network.head.outputs] = new[f"head.{part}"]
        if before.exits == now.exits:
            new[name][..., ours] = np.asarray(pretrained.weights[name])[..., theirs]


def _keep_learnt(pretrained: Pretrained, now: Manifest, new: HostWeights) -> None:
    """Copies what the model knows of the placeholders, hints and intents that stay."""
    before = pretrained.manifest
    for name, parts in _parts(now).items():
        ours, theirs = _matched(parts, _parts(before)[name])
        if ours and name == INTENT_KERNEL:
            new[name][:, ours] = np.asarray(pretrained.weights[name])[:, theirs]
        elif ours:
            new[name][ours] = np.asarray(pretrained.weights[name])[theirs]
    if lost := sorted(set(before.placeholder_types) - set(now.placeholder_types)):
        logger.warning(
            "The placeholders for %s are left out, as --regime or --mask_types asks.",
            ", ".join(lost),
        )
    if before.dictionary_types and not now.dictionary_types:
        logger.warning(
            "The model read a dictionary, and this run will not, as --regime or --dictionary asks."
        )
    if before.intents and not now.intents:
        logger.warning("The model's intents are left out, as --nointents asks.")


def _parts(manifest: Manifest) -> dict[str, Sequence[object]]:
    """Says what each row of these weights stands for, or each column of the kernel."""
    listed = [(name, hint) for name in manifest.dictionary_types for hint in range(TYPE_HINTS)]
    return {
        PLACEHOLDERS: feature_names(manifest.placeholder_types, manifest.ordinary_hint),
        HINTS: [*range(SHARED_HINTS), *listed] if listed else [],
        INTENT_BIAS: manifest.intents,
        INTENT_KERNEL: manifest.intents,
    }


def _keep_head(pretrained: Pretrained, manifest: Manifest, new: HostWeights, where: str) -> None:
    before, source = pretrained.manifest, Network.of(pretrained.manifest).head
    old = {key: np.asarray(pretrained.weights.get(key, ())) for key in source.shapes()}
    if {key: array.shape for key, array in old.items()} != source.shapes():
        raise InputError("the classifier's weights are missing, or do not fit its labels.", where)
    ours, theirs = _matched(manifest.tags, before.tags)
    if not Network.of(manifest).head.transfer(new, source, old, ours, theirs):
        logger.warning(
            "%s has another kind of head, so this one starts afresh, as --head asks.", where
        )
        return
    if lost := sorted(old.keys() - new.keys()):
        logger.warning(
            "%s: its %s are left out. --head=%s keeps them.", where, ", ".join(lost), before.head
        )
    added = [tag for tag in manifest.tags if tag not in before.tags]
    logger.info(
        "Keeping %d tags of %s. New tags: %s.", len(ours), where, ", ".join(added) or "none"
    )


def _matched(now: Sequence[object], before: Sequence[object]) -> tuple[list[int], list[int]]:
    """Returns where each shared name stands in the two lists."""
    shared = [name for name in now if name in before]
    return list(map(now.index, shared)), list(map(before.index, shared))


def _joiners(own: str, earlier: str, train: Sequence[Record]) -> str:
    """Adds the model's joiners, but for those at which the corpus ends a word or an entity."""
    kept = set(earlier) - set(own)
    for record in train if kept else ():
        for start, end in (*(record.words or ()), *((e.start, e.end) for e in record.entities)):
            marks = (_BETWEEN_LETTERS.match(record.text, at) for at in (max(start - 1, 0), end))
            # Every splitter cuts before the apostrophe of "Anna's".
            kept -= {mark[0] for mark in marks if mark and mark[0] != "'"}
    return "".join(sorted({*own, *kept}))
