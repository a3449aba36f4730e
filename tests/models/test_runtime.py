import jax.numpy as jnp
import pytest

from debias_jax import InputError
from debias_jax.models import runtime
from debias_jax.models.runtime import memory_advice


def test_a_full_device_gives_advice():
    with pytest.raises(InputError, match=r"out of memory\. Use less\."), memory_advice("Use less."):
        jnp.zeros((2**24, 2**24)).block_until_ready()


def test_other_errors_pass():
    with pytest.raises(ValueError, match=r"^other$"), memory_advice("Use less."):
        raise ValueError("other")


@pytest.mark.parametrize(
    ("features", "hidden", "wanted"),
    [
        ("flags\t: avx2 avx512f avx512_bf16 amx_bf16\n", 384, "bf16"),
        ("flags\t: avx2 avx512f avx512_bf16\n", 128, "fp32"),
        ("flags\t: avx2 avx512f\n", 768, "fp32"),
        (None, 768, "fp32"),
    ],
)
def test_auto_is_bf16_only_with_units_for_it(tmp_path, monkeypatch, features, hidden, wanted):
    if features:
        (tmp_path / "cpuinfo").write_text(features)
    monkeypatch.setattr(runtime, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(runtime, "on_cpu", lambda: True)
    assert runtime.fastest_precision(hidden) == wanted
