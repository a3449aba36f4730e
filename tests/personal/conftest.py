import logging

import pytest

from debias_jax import PersonalDB


@pytest.fixture
def load(tmp_path):
    def call(content, **options):
        path = tmp_path / "list"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return PersonalDB.load(path, **options)

    return call


@pytest.fixture
def logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("debias_jax"), "propagate", True)
    return caplog
