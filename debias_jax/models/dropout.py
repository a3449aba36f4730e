"""Dropout whose random bits cost a few integer operations."""

import itertools
import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

Seed = UInt32[Array, "2"]

# More than a large encoder uses in a step, so that one call of Threefry draws them all.
_SEEDS_AT_ONCE = 256


def keep_mask(seed: Seed, shape: tuple[int, ...], rate: float) -> Bool[Array, "..."]:
    """Returns independent draws that are False with probability `rate`.

    Each is a keyed hash of the element's index (MurmurHash3's finaliser). Unlike Threefry's twenty
    rounds, this is cheap enough for the compiler to fuse into whatever reads the mask.
    """
    bits = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) * (seed[1] | 1) + seed[0]
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits >= jnp.uint32(rate * 2**32)


class Dropout:
    """The dropout of one forward pass, with a fresh seed at each call. It is off without a key."""

    def __init__(self, key: Array | None) -> None:
        self._seeds = None if key is None else _seeds(key)

    @classmethod
    def drawing(cls, seeds: UInt32[Array, "calls 2"] | None) -> "Dropout":
        """Returns the dropout that takes its seeds from one of the hands that `dealt` gave."""
        drop = cls(None)
        drop._seeds = None if seeds is None else iter(seeds)
        return drop

    def dealt(self, hands: int, calls: int) -> UInt32[Array, "hands calls 2"] | None:
        """Hands the next seeds out, for the turns of a compiled loop."""
        if self._seeds is None:
            return None
        seeds = list(itertools.islice(self._seeds, hands * calls))
        return jnp.stack(seeds).reshape(hands, calls, 2)

    def __call__(self, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
        """Zeroes a share `rate` of `x` and scales up the rest."""
        if self._seeds is None or rate == 0:
            return x
        return jnp.where(keep_mask(next(self._seeds), x.shape, rate), x * (1 / (1 - rate)), 0)


def _seeds(key: Array) -> Iterator[Seed]:
    for refill in itertools.count():
        seeds = jax.random.bits(key, (_SEEDS_AT_ONCE, 2))
        yield from (seeds[index] for index in range(_SEEDS_AT_ONCE))
        key = jax.random.fold_in(key, refill)
