"""The README of a Hugging Face export."""

import json
from collections.abc import Iterable, Iterator, Sequence

from debias_jax.config.manifest import Manifest
from debias_jax.config.robust import NOISE
from debias_jax.encoding.tags import types_of
from debias_jax.scoring.tables import markdown_text, percent
from debias_jax.storage.hf_export import spelling
from debias_jax.storage.run import RunFolder

_SETTINGS = (
    *("encoder", "regime", "epochs", "max_steps", "batch_size", "learning_rate", "warmup_steps"),
    *("weight_decay", "max_length", "freeze_encoder", "type_map", "seed"),
    *("preset", *NOISE, "decoding", "tune_shift", "teacher_copies"),
)
_BY_REGIME = {
    "pmi": ("bias", "bias_unit", "bias_smoothing", "bias_strength", "length_lambda", "fusion"),
    "masked_entity": ("mask_strategy", "mask_types", "mask_probability"),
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


def model_card(manifest: Manifest, run: RunFolder | None) -> str:
    """Describes the data, the settings and the scores. It quotes no text of the corpus."""
    return "\n\n".join(_parts(manifest, run)) + "\n"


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
    yield _table(("Flag of `debias-jax train`", "Value"), spelt)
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


def _table(header: tuple[str, ...], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *(map(markdown_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
