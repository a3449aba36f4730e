"""Reads the user's own names for mention replacement. No message here quotes one."""

from collections.abc import Sequence

from debias_jax.config.robust import RobustOptions
from debias_jax.corpus.record import Entity, Record
from debias_jax.encoding.windows import Windower
from debias_jax.errors import InputError
from debias_jax.personal.contact import CONTACT_TYPE
from debias_jax.personal.lists import parse_list_type_map, read_lists


def read_pool(options: RobustOptions, types: Sequence[str], windower: Windower) -> list[Record]:
    """Returns one record for each name and alias in `--mention_pool`, of one of the `types`."""
    if not options.mention_pool:
        return []
    type_map = parse_list_type_map(options.pool_type_map, "pool")
    records = []
    for where, entry in read_lists(options.mention_pool, type_map, options.pool_encoding, "pool"):
        if entry.type not in types:
            raise InputError(
                f"the entry's type is none of the corpus's: {', '.join(types)}. Rename it with "
                f"--pool_type_map=OLD=NEW, or drop it with OLD=O. A contact is {CONTACT_TYPE}.",
                where,
            )
        for name in entry.names:
            # With words of its own, a record is never cut into sentences.
            words = tuple(windower.splitter.words(Record(name)))
            record = Record(name, (Entity(0, len(name), entry.type),), words, origin=where)
            if len(windower.encode(record).windows) != 1:
                raise InputError(
                    "the name has no word, or is too long for one window. Remove it, or raise "
                    "--max_length.",
                    where,
                )
            records.append(record)
    if not records:
        raise InputError("--mention_pool lists no name. Fill it, or leave the flag out.")
    return records
