import json
import logging
from types import SimpleNamespace

import pytest

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import read_labelled


@pytest.fixture
def save(tmp_path):
    """Writes bytes, a string, or any other value as JSON; returns the path."""

    def write(content, name="input"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def logged(monkeypatch):
    """The package's log lines so far."""
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    monkeypatch.setattr(logging.getLogger("debias_jax"), "handlers", [handler])
    return lines


@pytest.fixture
def load(save, logged):
    """Saves content and reads it; returns its `records`, `texts`, `found` mentions and `log`."""

    def call(content, name="input", *, using=read_labelled, **options):
        logged.clear()
        records = list(using([save(content, name)], ReadOptions(**options)))
        return SimpleNamespace(
            records=records,
            texts=[record.text for record in records],
            found=[(entity.text, entity.type) for record in records for entity in record.entities],
            log="\n".join(logged),
        )

    return call
