"""The commands that tag text: `predict`, for files of any size in flat memory, and `serve`."""

import collections
import contextlib
import dataclasses
import importlib.util
import itertools
from collections.abc import Callable, Iterable, Iterator

from debias_jax.commands.journal import fingerprint_of, journal_for, parts_of
from debias_jax.config.commands import PredictOptions, ServeOptions, parse_shard, share_of
from debias_jax.config.model import ModelOptions, PersonalOptions
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.files import check_apart, expand, is_stream, records_file
from debias_jax.corpus.label_studio import Project
from debias_jax.corpus.reading import read_share, read_texts
from debias_jax.corpus.record import Record, longest
from debias_jax.corpus.tags import map_types, parse_type_map
from debias_jax.corpus.writers import format_for, write
from debias_jax.documents import documents
from debias_jax.errors import InputError
from debias_jax.personal.database import PersonalDB
from debias_jax.pipeline.tagger import Tagger
from debias_jax.progress import with_progress

_WITH_IDS = ("pubtator", "csv", "parquet", "bioc", "bioc_json")


def predict(
    options: PredictOptions, model: ModelOptions, personal: PersonalOptions, reading: ReadOptions
) -> None:
    """Streams the tagged records. A job with an output file keeps a journal, to resume from."""
    # Whatever can fail quickly does so before the model loads.
    files, mapping = expand(options.input), parse_type_map(reading.type_map)
    database, output = PersonalDB.from_options(personal), options.output or "-"
    to = format_for(options.output, options.to)
    project = Project.given(options.project, to)
    # One shard's output must not turn up in another's input.
    check_apart(options.input, output, later=parse_shard(options.shard)[1] > 1)
    with contextlib.ExitStack() as stack:
        journal = None if is_stream(output) else stack.enter_context(journal_for(output))
        scratch = journal.folder if journal else None
        overwrite = bool(journal and journal.may_replace(output, overwrite=options.overwrite))
        stream = stack.enter_context(records_file(output, to, overwrite=overwrite, scratch=scratch))
        tagger = Tagger.from_options(model)
        if journal:
            as_run = dataclasses.replace(model, decoding=tagger.decoding)
            journal.begin(fingerprint_of(as_run, personal), *parts_of(model, personal))

        def tag(records: Iterable[Record]) -> Iterator[Record]:
            found = tagger.tag_all(records, personal_db=database, revise=False)
            # Records that scroll past on the terminal are their own progress.
            if stream.isatty():
                return found
            return stack.enter_context(contextlib.closing(with_progress(found)))

        if options.shard_by == "file":
            groups = tagger.groups(tagger.readable(read_share(files, reading, options.shard)))
        else:
            records = tagger.readable(read_texts(files, reading))
            records = _numbered(records) if to in _WITH_IDS else records
            # No document of BioC is divided between shards.
            grouped = documents if to.startswith("bioc") else tagger.groups
            groups = share_of(grouped(records), options.shard)
        # The journal holds the model's own entities, which depend on no other record. So a job
        # that stopped in the middle of a document still revises the whole of it.
        intents = bool(tagger.intents)
        tagged = _regrouped(
            groups,
            lambda some: journal.tagged(some, tag, intents=intents) if journal else tag(some),
        )
        revised = tagger.revise(tagged, database)
        if reading.overlaps == "longest":
            revised = (record.with_entities(longest(record.entities)) for record in revised)
        mapped = (map_types(record, mapping) for record in revised)
        write(mapped, stream, to, options.input, project)


def serve(model: ModelOptions, options: ServeOptions) -> None:
    """Answers requests until it is stopped."""
    if not all(map(importlib.util.find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
        raise InputError(
            'serve needs the serve extra: pip install ".[serve]", or "./runtime[serve]" for an '
            "ONNX export alone."
        )
    from debias_jax.pipeline import server

    server.serve(
        lambda: server.load(model),
        options,
        ready=lambda url: print(f"Ready at {url}", flush=True),
    )


def _regrouped(
    groups: Iterable[list[Record]], tag: Callable[[Iterator[Record]], Iterator[Record]]
) -> Iterator[list[Record]]:
    """Tags the groups' records as one stream, and yields them in the same groups.

    Names would not do for that: a shard may bring two documents of one name together.
    """
    sizes: collections.deque[int] = collections.deque()

    def records() -> Iterator[Record]:
        for group in groups:
            sizes.append(len(group))
            yield from group

    tagged = tag(records())
    for first in tagged:
        yield [first, *itertools.islice(tagged, sizes.popleft() - 1)]


def _numbered(records: Iterable[Record]) -> Iterator[Record]:
    """Some formats need ids, which must not repeat from shard to shard."""
    for number, record in enumerate(records, 1):
        yield dataclasses.replace(record, id=number) if record.id in (None, "") else record
