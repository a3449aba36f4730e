import os
import subprocess
import sys

import pytest

# A stand-in for ONNX Runtime, since the real one would send what this test is about.
STAND_IN = """
import os
print("imported with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events(): print("events off")
def InferenceSession(*_, **__): print("session"); raise SystemExit
"""
LOAD = """
import pathlib
from debias_jax.inference.onnx_backend import OnnxBackend
OnnxBackend(pathlib.Path("model.onnx"), None)
"""


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({}, ["imported with 1", "events off", "session"]),
        ({"ORT_DISABLE_TELEMETRY": "0"}, ["imported with 0", "session"]),
    ],
)
def test_telemetry_is_off_before_the_runtime_starts_unless_chosen(tmp_path, chosen, expected):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"} | chosen
    out = subprocess.check_output(
        [sys.executable, "-c", LOAD], cwd=tmp_path, env=environment, text=True
    )
    assert out.splitlines() == expected
