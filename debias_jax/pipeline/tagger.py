"""The tagger: a pipeline of components, of which the first find entities and the rest revise."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from debias_jax.config.model import NO_DICTIONARY, ModelOptions
from debias_jax.config.settings import split_items
from debias_jax.corpus.readers.in_memory import as_record, as_records
from debias_jax.corpus.reading import PathLike
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.documents import documents
from debias_jax.errors import InputError
from debias_jax.lexicon.dictionary import Dictionary
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking import Linker
from debias_jax.personal.database import PersonalDB
from debias_jax.personal.masking import awaited, check_expected, check_types
from debias_jax.personal.request import Request
from debias_jax.pipeline.bonuses import Bonus
from debias_jax.pipeline.components import (
    Component,
    Consistency,
    Linkers,
    Linking,
    MaskedRecord,
    MaskedRevising,
    MaskedTagging,
    ScoreFilter,
    cleared,
    piped,
)
from debias_jax.pipeline.neural import LoadedModel, Neural, WordProbabilities
from debias_jax.pipeline.ruler import Ruler
from debias_jax.storage import given_dictionary, link_table

# What follows the model and the dictionary, in order. For each call, a line gives its component,
# or None if the tagger has no use for it. All of them come before the linker, and read masked text.
REVISERS: list[Callable[["Tagger"], Component | None]] = [
    lambda tagger: tagger._consistency() if tagger.consistent else None,
    lambda tagger: ScoreFilter(tagger.min_score) if tagger.min_score else None,
]
_MODEL_ONLY = (
    *("decoding", "outside_shift", "dictionary_bonus"),
    *("batch_size", "max_length", "precision", "early_exit"),
)


class Tagger:
    """Finds entities with a model, a dictionary or both. Make one with `Tagger.load`.

    Threads may share it. It pickles whole, with its weights and dictionary, for other processes of
    the same release.

    Attributes:
        intents: The intents that it tells apart. Empty unless it was trained with `--intents`.
        placeholder_types: The types that a personal database may hold.
        decoding: "viterbi", "greedy" or "spans", or None without a model.
        overlaps: Whether its entities may overlap.
        consistent: Whether each document is made to agree with itself.
        min_score: Entities that score less are left out, once the document agrees with itself.
        dictionary: The known names. Change or replace it at any time; the next call sees that.
        source: The folder or hub name that its model was loaded from.
    """

    consistent: bool
    min_score: float

    def __init__(
        self,
        model: LoadedModel | None,
        options: ModelOptions | None = None,
        dictionary: Dictionary | None = None,
    ) -> None:
        options = options or ModelOptions()
        for name in () if model else _MODEL_ONLY:
            if getattr(options, name) != getattr(ModelOptions, name):
                raise InputError(f"--{name} acts only on a model. Leave it out, or give --model.")
        if dictionary is None and model:
            dictionary = model.dictionary
        mentions = None
        if options.link and options.model:
            given = bool(options.dictionary) and dictionary is not None
            mentions = link_table(options.model, dictionary_given=given)
        self._set_up(model, options, mentions, Dictionary() if dictionary is None else dictionary)

    def _set_up(
        self,
        model: LoadedModel | None,
        options: ModelOptions,
        mentions: Mentions | None,
        dictionary: Dictionary,
    ) -> None:
        self._model, self._options, self._mentions = model, options, mentions
        self.dictionary, self.min_score = dictionary, options.min_score
        self.source, self._neural = options.model or "", None
        if model:
            decoder = model.decoder(options.decoding, options.outside_shift)
            bonus = Bonus(model.manifest, options.dictionary_bonus)
            self._neural = Neural(model, decoder, bonus, options.outside_shift)
            self._neural.bonus.note(dictionary)
        manifest = model.manifest if model else None
        self.overlaps = manifest.overlaps if manifest else False
        self.intents = manifest.intents if manifest else ()
        self.placeholder_types = manifest.placeholder_types if manifest else ()
        self.decoding = self._neural.decoder.decoding if self._neural else None
        own_choice = manifest.consistent if manifest else False
        self.consistent = own_choice if options.consistent is None else options.consistent
        self._linkers = Linkers(mentions)

    def __getstate__(self) -> tuple[Any, ...]:
        # `datasets` hashes this, so it holds no cache and no set.
        model = self._model and dataclasses.replace(self._model, dictionary=None)
        changeable: dict[str, Any] = {"consistent": self.consistent, "min_score": self.min_score}
        options = dataclasses.replace(self._options, **changeable)
        return model, options, self._mentions and self._mentions.to_json(), self.dictionary

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, options, mentions, dictionary = state
        self._set_up(model, options, mentions and Mentions.from_json(mentions), dictionary)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    @property
    def types(self) -> tuple[str, ...]:
        """The entity types that it finds: the model's, and those of the dictionary alone."""
        if not self._neural:
            return tuple(sorted(self.dictionary.types))
        listed = self._neural.bonus.left_to_list(self.dictionary)
        return tuple(sorted({*self._neural.decoder.types, *listed}))

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        decoding: str | None = None,
        outside_shift: float = 0.0,
        min_score: float = 0.0,
        batch_size: int | None = None,
        max_length: int | None = None,
        consistent: bool | None = None,
        link: bool = False,
        dictionary: Dictionary | PathLike | Sequence[PathLike] | None = None,
        dictionary_type: str | None = None,
        dictionary_type_map: Mapping[str, str] | None = None,
        dictionary_bonus: float | None = None,
        early_exit: bool = True,
        precision: str = "fp32",
    ) -> "Tagger":
        """Loads a run's folder, an export, or a Hugging Face token classifier by name or folder.

        The options are those of `debias-jax predict`. `dictionary` may also be a `Dictionary`.
        Without `model`, the dictionary tags alone.
        """
        ready = dictionary if isinstance(dictionary, Dictionary) else None
        options = ModelOptions(
            model=None if model is None else os.fspath(model),
            decoding=decoding,
            outside_shift=outside_shift,
            min_score=min_score,
            batch_size=batch_size,
            max_length=max_length,
            consistent=consistent,
            link=link,
            dictionary=NO_DICTIONARY if ready is not None else split_items(dictionary or ()),
            dictionary_type=dictionary_type,
            dictionary_type_map=tuple(map("=".join, (dictionary_type_map or {}).items())),
            dictionary_bonus=dictionary_bonus,
            early_exit=early_exit,
            precision=precision,
        )
        return cls._loaded(options, ready)

    @classmethod
    def from_options(cls, options: ModelOptions) -> "Tagger":
        """Loads the model and the dictionary that a command's flags name."""
        tagger = cls._loaded(options, None)
        if options.link:
            # A command cannot add names later, so a lack of ids is refused before any tagging.
            tagger._linker()
        return tagger

    @classmethod
    def _loaded(cls, options: ModelOptions, ready: Dictionary | None) -> "Tagger":
        if options.model is not None:
            return cls(LoadedModel.load(options), options, ready)
        if ready is None and options.dictionary in ((), NO_DICTIONARY):
            raise InputError(
                "Give --model: a run, an export or a Hugging Face token classifier. Or give "
                "--dictionary, to tag with a list of names alone."
            )
        return cls(None, options, given_dictionary(options) if ready is None else ready)

    def tag(
        self,
        text: str | Record,
        *,
        personal_db: PersonalDB | None = None,
        expect: str | None = None,
    ) -> Record:
        """Returns the text as a record with its entities, and its intent if the model has any.

        The names in `personal_db` are masked before the model reads the text, and restored after.
        `expect` is the type of name that the dialogue awaits, as after "Who should I call?".
        """
        return next(self.tag_all([as_record(text)], personal_db=personal_db, expect=expect))

    def tag_all(
        self,
        texts: Iterable[str | Record],
        *,
        personal_db: PersonalDB | None = None,
        revise: bool = True,
        expect: str | None = None,
    ) -> Iterator[Record]:
        """Yields one record for each text, in order. Much faster than `tag` on many texts.

        Records in a row with the same `document` are revised together. With `revise=False`
        the entities are as found: neither made consistent, held to `min_score` nor linked.
        """
        if expect is not None:
            check_expected(expect, self.types)
        components = self._finders(personal_db) + (self._revisers(personal_db) if revise else [])
        found = piped(as_records(texts), components)
        return (one if expect is None else awaited(one, expect, personal_db) for one in found)

    def groups(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        """Yields the records that are revised together: a document, unless none need be."""
        alone = all(isinstance(one, ScoreFilter) for one in self._revisers(None))
        return ([record] for record in records) if alone else documents(records)

    def revise(
        self, groups: Iterable[list[Record]], personal_db: PersonalDB | None = None
    ) -> Iterator[Record]:
        """Does to each group of tagged records what `revise=False` left undone."""
        components = self._revisers(personal_db, stored=True)
        return (record for group in groups for record in piped(group, components))

    def answer(self, requests: Iterable[Request]) -> Iterator[tuple[Entity, ...]]:
        """Yields the entities of each masked request, at offsets in the request's own text."""
        return (record.entities for record in self.reply(requests))

    def reply(self, requests: Iterable[Request]) -> Iterator[Record]:
        """Yields each masked request's text as a record, with its entities and any intent."""
        components = self._finders(None) + self._revisers(None)
        for masked in piped(map(MaskedRecord.of, requests), components):
            yield Record(masked.text, masked.entities, extra=masked.extra)

    def readable(self, records: Iterable[Record]) -> Iterator[Record]:
        """Returns the records, unless most of the first are in a script that the model lacks."""
        return self._model.subwords.readable(records) if self._model else iter(records)

    def warm_up(self) -> None:
        """Compiles every shape now, so that no later call waits for the compiler."""
        if self._model:
            self._model.backend.warm_up(self._model.windower.max_length)

    def _finders(self, database: PersonalDB | None) -> list[Component]:
        finders: list[Component] = [self._model_component() or cleared]
        if ruler := self._ruler():
            finders.append(ruler)
        if database is None:
            return finders
        if not self._model:
            raise InputError(
                "a personal database needs a model with placeholders. Give --model, or give the "
                "list as --dictionary."
            )
        check_types(database.types, self.placeholder_types)
        return [MaskedTagging(finders, database, self.min_score)]

    def _revisers(self, database: PersonalDB | None, *, stored: bool = False) -> list[Component]:
        """Records that were `stored` have their candidates only as JSON, which no linker knows."""
        revisers = [component for make in REVISERS if (component := make(self))]
        # The linker comes last, since restoring names replaces every entity's candidates.
        last = [Linking(self._linker, self._dictionary)] if self._options.link else []
        if database is not None and (revisers or (stored and last)):
            revisers = [MaskedRevising(revisers, database)]
        return [*revisers, *last]

    def _dictionary(self) -> Dictionary:
        return self.dictionary

    def _model_component(self) -> Neural | None:
        return self._neural and dataclasses.replace(
            self._neural, dictionary=self._dictionary, keeps_words=self.consistent
        )

    def _ruler(self) -> Ruler | None:
        if not self._neural:
            return Ruler(self._dictionary)
        bonus = self._neural.bonus
        return Ruler(self._dictionary, bonus.known_types) if bonus.leaves_to_list else None

    def _consistency(self) -> Consistency:
        usual = self._model.consistency if self._model else Consistency(Splitter(), False)
        ruler = self._ruler()
        return dataclasses.replace(usual, vouches=ruler.vouches) if ruler else usual

    def _linker(self) -> Linker | None:
        return self._linkers.of(self.dictionary, self.types)


def word_probabilities(tagger: Tagger, records: Iterable[Record]) -> Iterator[WordProbabilities]:
    """Yields one for each record, in order, under the tagger's dictionary and shift of O."""
    if not (model := tagger._model_component()):
        raise InputError("a dictionary gives no probabilities. Give --model.")
    return model.probabilities(records)
