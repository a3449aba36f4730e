"""`--shard=i/n`: one of several jobs that share a list of work."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from debias_jax.errors import InputError

T = TypeVar("T")

HELP = "i/n takes every nth {} from the ith. Count i from 0 or from 1: 0/n and n/n are one shard."


def parse_shard(shard: str) -> tuple[int, int]:
    """Returns the shard's first index and the number of shards."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)
    if not match or int(match[2]) < max(int(match[1]), 1):
        raise InputError(f"--shard={shard} is not i/n with i from 0 to n. Write it like 2/8.")
    return int(match[1]) % int(match[2]), int(match[2])


def share_of(items: Iterable[T], shard: str) -> Iterator[T]:
    """Returns the shard's items."""
    first, count = parse_shard(shard)
    return itertools.islice(items, first, None, count)
