"""Writes a tagger as a Hugging Face token classifier, with a model card as its README."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, processors

from debias_jax.config.manifest import FORMAT_VERSION, Manifest
from debias_jax.config.methods import AUGMENTATIONS
from debias_jax.errors import InputError
from debias_jax.evaluation.tables import Table, markdown_text, percent
from debias_jax.models.encoders.family import PLACEHOLDERS, SUBWORDS
from debias_jax.models.heads import types_of
from debias_jax.models.network import Weights
from debias_jax.models.subwords import Subwords
from debias_jax.storage.hub import CONFIG, OWN_SECTION, SAFETENSORS
from debias_jax.storage.pretrained import READING, config_of, their_name
from debias_jax.storage.run import RunFolder

_SETTINGS = (
    *("encoder", "regime", "epochs", "max_steps", "batch_size", "learning_rate", "warmup_steps"),
    *("weight_decay", "max_length", "freeze_encoder", "type_map", "seed"),
    *("preset", *AUGMENTATIONS, "decoding", "tune_shift", "teacher_copies"),
)
_BY_REGIME = {
    "pmi": ("bias", "bias_unit", "bias_smoothing", "bias_strength", "length_lambda", "fusion"),
    "masked_entity": ("mask_strategy", "mask_types", "mask_probability"),
    "dictionary": ("learn_names",),
}
_TOP = """---
library_name: transformers
pipeline_tag: token-classification
tags: [debias-jax]
---

# A tagger of {types}

```python
from transformers import pipeline

tag = pipeline("token-classification", model="THIS_FOLDER", aggregation_strategy="first")
print(tag("Some text.", stride=32))
```

Only each word's first subword was trained, hence `"first"`. `stride` keeps a long text from being
cut off. debias-jax loads this folder too; it also splits sentences and decodes under the BIO rules,
so a few of its spans may differ."""
SPANS_CAVEAT = """This model was tuned for span decoding, which debias-jax applies and Hugging
Face's pipeline does not. There it may find more entities, with less precision than its scores say.
For use in the pipeline, train with `--decoding=viterbi`."""
_PLACEHOLDERS = """Write {tokens} in place of a listed name of that type.

Under `transformers`, a placeholder is a special token of one type, known by its spelling. So
whoever types that spelling has typed a placeholder, a name cannot have two types, and there is no
hint of letter case. debias-jax, given this folder and a personal database, has no such limits."""


def write_hf(folder: Path, manifest: Manifest, subwords: Subwords, weights: Weights) -> None:
    """Writes the config, the tokenizer and the weights."""
    if manifest.intents:
        raise InputError(
            "Hugging Face's token classifiers have no place for an intent head, so this model "
            "would lose its intents. Use --format=orbax or --format=onnx."
        )
    if manifest.head != "linear" or manifest.dictionary_types:
        lost = "dictionary" if manifest.dictionary_types else f"{manifest.head} head"
        raise InputError(
            "Hugging Face's token classifiers have only a linear head and read only text, and "
            f"without its {lost} this model would tag differently. Use --format=orbax, or onnx "
            "for any head but bilstm_crf."
        )
    tokenizer, weights = Tokenizer.from_str(subwords.tokenizer.to_str()), dict(weights)
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        _align_offsets(tokenizer)
    # Each type gets a token. The whole table, hints included, follows the tokens' rows.
    first, tokens = None, list(map(spelling, manifest.placeholder_types))
    if tokens:
        # A vocabulary that spells spaces would make a token of the one before. With WordPiece,
        # taking that space along makes the pipeline join the placeholder to the previous word.
        spaces = not isinstance(tokenizer.model, models.WordPiece)
        tokenizer.add_special_tokens([AddedToken(token, lstrip=spaces) for token in tokens])
        first = tokenizer.get_vocab_size()
        table, placeholders = np.asarray(weights[SUBWORDS]), np.asarray(weights.pop(PLACEHOLDERS))
        table = np.pad(table, ((0, max(first - len(table), 0)), (0, 0)))[:first]
        table[np.array(list(map(tokenizer.token_to_id, tokens)))] = placeholders[: len(tokens)]
        weights[SUBWORDS] = np.concatenate([table, placeholders])
    architecture = dataclasses.replace(manifest.architecture, vocabulary=len(weights[SUBWORDS]))
    tensors = {
        their_name(name, architecture): np.ascontiguousarray(
            array.T if name.endswith(".kernel") else array
        )
        for name, array in weights.items()
    }
    (folder / SAFETENSORS).write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
    tokenizer.save(str(folder / "tokenizer.json"))
    kept = (*READING, "placeholder_types", "links_by_mentions")
    own = {name: getattr(manifest, name) for name in kept}
    options = _options(subwords, manifest)
    config = {
        # A family's default ids may lie outside this vocabulary.
        "pad_token_id": tokenizer.token_to_id(options["pad_token"]),
        "bos_token_id": subwords.start,
        "eos_token_id": subwords.end,
        **config_of(architecture),
        "id2label": dict(enumerate(manifest.tags)),
        "label2id": {tag: index for index, tag in enumerate(manifest.tags)},
        OWN_SECTION: {"format_version": FORMAT_VERSION, **own, "placeholder_row": first},
    }
    for name, content in (CONFIG, config), ("tokenizer_config.json", options):
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def model_card(manifest: Manifest, run: RunFolder | None) -> str:
    """Describes the data, the settings and the scores. It quotes no text of the corpus."""
    return "\n\n".join(_parts(manifest, run)) + "\n"


def spelling(placeholder_type: str) -> str:
    """Returns the special token that stands for a placeholder."""
    return f"_{placeholder_type}_"


def _align_offsets(tokenizer: Tokenizer) -> None:
    """Makes a word's offsets leave out the space before it, which a text's first word lacks."""
    ends = tokenizer.post_processor
    if isinstance(ends, processors.RobertaProcessing):
        ends.add_prefix_space = True
    elif isinstance(ends, processors.TemplateProcessing):
        trim = processors.ByteLevel(add_prefix_space=True, trim_offsets=True)
        tokenizer.post_processor = processors.Sequence([trim, ends])


def _options(subwords: Subwords, manifest: Manifest) -> dict[str, Any]:
    tokenizer = subwords.tokenizer
    roles = {"cls": subwords.start, "sep": subwords.end, "unk": subwords.unknown}
    padding = next((t for t in ("[PAD]", "<pad>") if tokenizer.token_to_id(t) is not None), None)
    return {
        # This class takes tokenizer.json as it is. A family's own would rebuild it from defaults.
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{role}_token": tokenizer.id_to_token(index) for role, index in roles.items()},
        "pad_token": padding or tokenizer.id_to_token(subwords.unknown),
        "add_prefix_space": getattr(tokenizer.pre_tokenizer, "add_prefix_space", False),
        "model_max_length": manifest.architecture.longest,
        "model_input_names": ["input_ids", "attention_mask"],
    }


def _parts(manifest: Manifest, run: RunFolder | None) -> Iterator[str]:
    config = manifest.config
    yield _TOP.format(types=markdown_text(", ".join(types_of(manifest.tags))))
    if manifest.decoding == "spans":
        yield SPANS_CAVEAT
    if manifest.placeholder_types:
        yield "## Placeholders"
        tokens = " or ".join(map(spelling, manifest.placeholder_types))
        yield _PLACEHOLDERS.format(tokens=markdown_text(tokens))
    if not config:
        yield "The model that this was exported from records nothing of its training."
        return
    yield "## Data"
    yield f"From {markdown_text(config.get('dataset') or 'files of its author')}."
    if "taught" in manifest.data:
        yield "The taught records are model-labelled, by a teacher."
    rows = [(name, f"{part['records']:,}", part["sha256"]) for name, part in manifest.data.items()]
    yield _table(("Part", "Records", "SHA-256"), rows)
    yield "## Settings"
    names = [
        *_SETTINGS,
        *(name for regime in config["regime"] for name in _BY_REGIME.get(regime, ())),
    ]
    values = {name: config[name] for name in names if config.get(name) not in (None, [])}
    spelt = [(k, ", ".join(v) if isinstance(v, list) else str(v)) for k, v in values.items()]
    yield _table(("Flag of debias-jax train", "Value"), spelt)
    if run and run.metrics.exists() and (step := run.notes(run.best).get("step")):
        lines = (line for line in run.metrics.read_text("utf-8").splitlines() if line.endswith("}"))
        rows_of_step = (r for r in map(json.loads, lines) if r["step"] == step and "dev_f1" in r)
        best = next(rows_of_step, run.notes(run.best))
        yield "## Scores"
        yield "Of whole entities on the dev split. It chose these weights, so it flatters them."
        if manifest.dev_is_model_labelled:
            yield "That split is model-labelled, so these measure agreement with the teacher."
        scores = [(k.removeprefix("dev_"), percent(v)) for k, v in best.items() if "dev_" in k]
        yield _table(("Score", "%"), scores)


def _table(header: tuple[str, ...], rows: Sequence[Sequence[str]]) -> str:
    return Table("", header, rows, text_columns=range(len(header))).markdown()
