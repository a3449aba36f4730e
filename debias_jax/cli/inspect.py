"""Audit a corpus before training: sizes, class ratio, lengths, overlap between splits,
conflicting labels, spans that cut a word, and the strongest PMI shortcuts.

  debias-jax inspect --train=train.conll --dev=dev.conll --test=test.conll
  debias-jax inspect --dataset=ncbi-disease --json
"""

import json

from debias_jax.config.evaluate import InspectOptions, ResultOptions
from debias_jax.config.reading import ReadOptions

SETTINGS = (InspectOptions, ResultOptions, ReadOptions)


def run(options: InspectOptions, result: ResultOptions, reading: ReadOptions) -> None:
    from debias_jax.corpus.files import output_file
    from debias_jax.workflows.inspect import inspect
    from debias_jax.workflows.inspect_tables import as_text

    with output_file(result.output) as stream:
        audit = inspect(options, reading)
        stream.write(json.dumps(audit, indent=2) + "\n" if result.json else as_text(audit))
