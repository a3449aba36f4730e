"""Answers tagging requests over HTTP, for plain texts and for masked ones.

It prints its address once the model is compiled, and logs no text. POST /v1/tag tags, GET /health
lists the types, and /docs describes both. It needs the `serve` extra.

Example:
  debias-jax serve --model=runs/voice --port=8000
  curl http://127.0.0.1:8000/v1/tag -d '{"text": "call anna now"}'
"""

import importlib.util

from debias_jax.config.model import ModelOptions
from debias_jax.config.serve import ServeOptions
from debias_jax.errors import InputError

SETTINGS = (ModelOptions, ServeOptions)


def run(model: ModelOptions, options: ServeOptions) -> None:
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn"))):
        raise InputError('serve needs FastAPI and uvicorn, the serve extra: pip install ".[serve]"')
    from debias_jax.inference.server import serve
    from debias_jax.inference.tagger import Tagger

    serve(
        lambda: Tagger.from_options(model),
        options,
        ready=lambda url: print(f"Ready at {url}", flush=True),
    )
