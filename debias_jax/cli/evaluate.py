"""Score a model, or a file of predictions, against gold entities.

debias-jax evaluate --model=runs/news
debias-jax evaluate --model=runs/pmi --baseline=runs/plain --test=test.conll --html=errors.html
debias-jax evaluate --predictions=tagged.jsonl --test=test.conll --train=train.conll --json
debias-jax evaluate --model=runs/diseases --test=test.txt --link --dictionary=medic.csv
"""

import dataclasses
import json
import sys

from debias_jax.config.evaluate import EvaluateOptions, ResultOptions
from debias_jax.config.model import ModelOptions
from debias_jax.config.personal import PersonalOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.config.settings import Settings

SETTINGS = (ModelOptions, EvaluateOptions, ResultOptions, PersonalOptions, ReadOptions)


def run(
    model: ModelOptions, options: EvaluateOptions, result: ResultOptions, *others: Settings
) -> None:
    from debias_jax.corpus.files import output_file
    from debias_jax.scoring.summary import as_text, seqeval_text
    from debias_jax.workflows.evaluate import evaluate

    arguments = {
        field.name: getattr(settings, field.name)
        for settings in (model, options, *others)
        for field in dataclasses.fields(settings)
        if getattr(settings, field.name) != field.default
    }
    with output_file(result.output) as stream:
        report = evaluate(**arguments)
        stream.write(json.dumps(report, indent=2) + "\n" if result.json else as_text(report))
    if result.json and options.seqeval_report:
        print(seqeval_text(report), file=sys.stderr)
