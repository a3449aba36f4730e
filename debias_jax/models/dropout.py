"""Dropout whose random bits cost a few integer operations."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

Seed = UInt32[Array, "2"]


def keep_mask(seed: Seed, shape: tuple[int, ...], rate: float) -> Bool[Array, "..."]:
    """Returns independent draws that are False with probability `rate`.

    Each is a keyed hash of the element's index (MurmurHash3's finaliser). Unlike Threefry's twenty
    rounds, this is cheap enough for the compiler to fuse into whatever reads the mask.
    """
    bits = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) * (seed[1] | 1) + seed[0]
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits >= jnp.uint32(rate * 2**32)


def dropout(x: Float[Array, "*shape"], seed: Seed | None, rate: float) -> Float[Array, "*shape"]:
    """Zeroes a share `rate` of `x` and scales up the rest. Does nothing without a seed."""
    if seed is None or rate == 0:
        return x
    return jnp.where(keep_mask(seed, x.shape, rate), x * (1 / (1 - rate)), 0)
