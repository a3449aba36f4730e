"""Tags text with a trained model: one record out for each in, in order.

A .txt file or standard input is plain text, one record a line; --records=files makes each file one
record. If a job with an --output is stopped, the same command resumes it.

Example:
  echo "call oona now" | debias-jax predict --model=runs/voice --input=- --personal_db=contacts.csv
"""

from debias_jax.config.model import ModelOptions
from debias_jax.config.personal import PersonalOptions
from debias_jax.config.predict import PredictOptions
from debias_jax.config.reading import ReadOptions

SETTINGS = (PredictOptions, ModelOptions, PersonalOptions, ReadOptions)


def run(
    options: PredictOptions, model: ModelOptions, personal: PersonalOptions, reading: ReadOptions
) -> None:
    """Streams the tagged records."""
    from debias_jax.workflows.predict import predict

    predict(options, model, personal, reading)
