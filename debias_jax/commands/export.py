"""Writes a model in another form, and keeps it only if it tags as its source does."""

import dataclasses
import functools
import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from debias_jax.config.commands import ExportOptions
from debias_jax.config.manifest import Manifest
from debias_jax.config.model import ModelOptions
from debias_jax.corpus.files import draft_folder
from debias_jax.corpus.record import Record
from debias_jax.errors import InputError
from debias_jax.linking.table import mentions_matter
from debias_jax.models.heads import types_of
from debias_jax.models.network import Network, Weights
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import STAYS, Encoded, Window
from debias_jax.personal.request import Placeholder
from debias_jax.pipeline.jax_backend import JaxBackend
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.storage import checksums, stored_mentions
from debias_jax.storage.checkpoints import write_arrays
from debias_jax.storage.hf_export import SPANS_CAVEAT, model_card, write_hf
from debias_jax.storage.hub import CONFIG, OWN_SECTION, SAFETENSORS
from debias_jax.storage.pretrained import load_model
from debias_jax.storage.run import DICTIONARY_FILE, MENTIONS_FILE, RunFolder

logger = logging.getLogger(__name__)

# --overwrite replaces a folder only if it holds nothing else.
_PARTS = {
    *("manifest.json", "tokenizer.json", "weights", "model.onnx", "model.onnx.data"),
    *(CONFIG, SAFETENSORS, "tokenizer_config.json", "README.md", checksums.LIST),
    *(DICTIONARY_FILE, MENTIONS_FILE),
}
_DEV_WINDOWS = 64
_PROBE = "Oona Reik’s team (of 12) flew from Tromsø to New York, and studied type-2 diabetes."
# The most that the logits may stray, as a share of their size: in fp32, and in int8.
_TOLERANCE = {False: 1e-3, True: 0.15}
# What words that leave at another exit may add to that.
_OTHER_EXIT = 0.1


def export(options: ExportOptions) -> str:
    """Writes the export, and returns a line that says how it compares with its source."""
    target = Path(options.output).expanduser().resolve()
    _check_free(target, overwrite=options.overwrite)
    manifest, tokenizer, weights = load_model(options.model)
    if options.format == "hf" or not (options.early_exit and manifest.exit_threshold):
        manifest = manifest.without_exits()
        weights = Network.of(manifest).checked(weights, options.model)
    run, backend = RunFolder.find(options.model), JaxBackend.of(manifest, weights)
    dictionary = run.dictionary() if run else None
    mentions, needed = stored_mentions(options.model)
    if mentions is not None:
        names = dictionary.names() if dictionary else ()
        needed = mentions_matter(mentions, names, types_of(manifest.tags))
    elif options.with_mentions:
        raise InputError(
            "this model holds no training mentions for --with_mentions to add. Export its run.",
            options.model,
        )
    manifest = dataclasses.replace(manifest, links_by_mentions=needed)
    source = LoadedModel(manifest, Subwords(tokenizer), backend, dictionary)
    with draft_folder(target) as draft:
        _write(draft, source, weights, run, options)
        if mentions is not None and options.with_mentions:
            RunFolder(draft).keep_mentions(dataclasses.replace(mentions, texts=None))
        copy = LoadedModel.load(ModelOptions(model=str(draft)))
        dev = run.dev_records()[:_DEV_WINDOWS] if run and run.has_dev else []
        same, words = _compare(source, copy, dev, _TOLERANCE[options.quantize])
    size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    return (
        f"Wrote {options.output} ({size / 1e6:.1f} MB). In a check, it gave {same:,} of {words:,} "
        "words the same tag as its source."
    )


def _check_free(target: Path, *, overwrite: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    folder, config = RunFolder.find(target), target / CONFIG
    is_hf = config.is_file() and json.dumps(OWN_SECTION).encode() in config.read_bytes()
    others = {path.name for path in target.glob("*")} - _PARTS
    if others or not (is_hf or (folder and folder.is_export)):
        raise InputError("this exists and is not just an export. Give a new --output.", target)
    if not overwrite:
        raise InputError(
            "an export is already here. Give another --output, or --overwrite to replace it.",
            target,
        )


def _write(
    folder: Path,
    source: LoadedModel,
    weights: Weights,
    run: RunFolder | None,
    options: ExportOptions,
) -> None:
    manifest, layout = _without_paths(source.manifest), RunFolder(folder)
    if options.format == "hf":
        write_hf(folder, manifest, source.subwords, weights)
        checksums.seal_hf(folder)
        (folder / "README.md").write_text(model_card(manifest, run), "utf-8")
        if manifest.decoding == "spans":
            logger.warning(SPANS_CAVEAT.replace("\n", " "))
        if manifest.consistent:
            logger.warning(
                "debias-jax makes this model's documents consistent, and Hugging Face's pipeline "
                "does not."
            )
        return
    layout.describe(manifest, source.subwords.tokenizer)
    layout.keep_dictionary(source.dictionary)
    if options.format == "orbax":
        write_arrays(layout.weights, weights)
        return
    try:
        from debias_jax.storage.onnx_export import write_onnx
    except ImportError:
        raise InputError('--format=onnx needs the onnx extra: pip install ".[onnx]"') from None
    write_onnx(layout.onnx, manifest, weights, int8=options.quantize)
    checksums.seal(layout.onnx, *folder.glob(f"{layout.onnx.name}.data"))


def _without_paths(manifest: Manifest) -> Manifest:
    """A path or a host's name may tell of its owner."""
    private = {"train", "dev", "output_dir", "labels", "coordinator"}
    private |= {"bias_table", "mention_pool", "dictionary", "teacher", "unlabelled"}
    config = {name: value for name, value in manifest.config.items() if name not in private}
    encoder = config.get("encoder", "")
    if encoder.count("/") > 1 or encoder.startswith((".", "~", "/")) or Path(encoder).is_dir():
        config |= {"encoder": Path(encoder).name} if encoder else {}
    return dataclasses.replace(manifest, config=config)


def _compare(
    source: LoadedModel, copy: LoadedModel, dev: list[Record], tolerance: float
) -> tuple[int, int]:
    """Returns how many words get the same tag, and of how many. Raises if the two differ."""
    ours, theirs = (_texts(model, dev) for model in (source, copy))
    expected, intents = zip(*source.read(ours), strict=True)
    found, copied = zip(*copy.read(theirs), strict=True)
    error = np.max([_error(found, expected), _error(copied, intents)])
    if source.manifest.exits:
        # Rounding may move a word to another exit, whose logits are as sound but not the same.
        whole = zip(*source.read(_staying(ours)), strict=True)
        copies = zip(*copy.read(_staying(theirs)), strict=True)
        error = np.max([*map(_error, copies, whole), error - _OTHER_EXIT])
    before, after = source.backend.decoder_weights, copy.backend.decoder_weights
    same_head = all(np.array_equal(array, after[name]) for name, array in before.items())
    if not (error <= tolerance and same_head and source.manifest.tags == copy.manifest.tags):
        raise InputError(
            f"The export does not tag as its source does: its logits are {error:.1%} off. It was "
            "not kept. Try it without --quantize, or in another --format."
        )
    labels = source.decoder().labels
    same = map(np.equal, map(labels, ours, expected), map(labels, ours, found))
    return sum(int(text.sum()) for text in same), sum(map(len, expected))


def _staying(texts: Sequence[Encoded]) -> list[Encoded]:
    """Keeps every subword to the last layer."""

    def kept(window: Window) -> Window:
        return dataclasses.replace(window, cautions=np.full(len(window.ids), STAYS))

    return [dataclasses.replace(text, windows=list(map(kept, text.windows))) for text in texts]


def _error(found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """Returns how far the logits stray, as a share of their size."""
    whole = np.concatenate(expected)
    return float(np.linalg.norm(np.concatenate(found) - whole) / (np.linalg.norm(whole) or 1))


def _texts(model: LoadedModel, dev: list[Record]) -> list[Encoded]:
    """Returns a short text, a long one, each kind of placeholder, and some of the dev split."""
    encode = functools.partial(model.windower.encode, dictionary=model.dictionary)
    texts = [encode(Record(_PROBE)), encode(Record(_PROBE.replace(".", " and ") * 12))]
    for name in model.manifest.placeholder_types:
        texts.append(encode(Record(_PROBE), [Placeholder(0, 9, (name,), "title", False)]))
    for record in dev:
        if sum(len(text.windows) for text in texts) < _DEV_WINDOWS:
            texts.append(encode(record))
    return texts
