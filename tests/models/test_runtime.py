import jax.numpy as jnp
import pytest

from debias_jax import InputError
from debias_jax.models.runtime import memory_advice


def test_a_full_device_gives_advice():
    with pytest.raises(InputError, match=r"out of memory\. Use less\."), memory_advice("Use less."):
        jnp.zeros((2**24, 2**24)).block_until_ready()


def test_other_errors_pass():
    with pytest.raises(ValueError, match=r"^other$"), memory_advice("Use less."):
        raise ValueError("other")
