"""Words to subword ids."""

import functools
from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from debias_jax.corpus.accents import composed
from debias_jax.errors import InputError

_CACHED_WORDS = 2**17
# Corpora are mostly typed with straight quotes, and without the marks that a typesetter hides.
_PLAINER = str.maketrans("‘’“”", "''\"\"", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


class Subwords:
    """Splits one word at a time with an encoder's tokenizer, and remembers recent words.

    Attributes:
        split: Returns a word's ids. There is always at least one.
    """

    def __init__(self, tokenizer: Tokenizer, *, legacy: bool = False) -> None:
        """With `legacy`, as with the splitter's, accents stay apart from their letters."""
        self._legacy = legacy
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # A typed "[SEP]" is text, not the control token.
        tokenizer.encode_special_tokens = True
        if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
            # RoBERTa's vocabulary tells a word's start by the space before it.
            tokenizer.pre_tokenizer.add_prefix_space = True
        self.tokenizer = tokenizer
        self.start, self.end = tokenizer.encode("").ids
        names = filter(None, (getattr(tokenizer.model, "unk_token", None), "<unk>", "[UNK]"))
        unknown = next((id for id in map(tokenizer.token_to_id, names) if id is not None), None)
        if unknown is None:
            raise InputError("The tokenizer has no token for an unknown word. Use another encoder.")
        self.unknown = unknown
        self.split: Callable[[str], tuple[int, ...]] = functools.lru_cache(_CACHED_WORDS)(
            self._split
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.tokenizer.to_str(), self._legacy)

    def spell(self, word: str) -> list[str]:
        """Returns a word's subwords as the vocabulary writes them."""
        return [str(self.tokenizer.id_to_token(subword)) for subword in self.split(word)]

    def _split(self, word: str) -> tuple[int, ...]:
        # A lone surrogate cannot cross into Rust.
        word = word.encode("utf-8", "ignore").decode().translate(_PLAINER)
        # Vocabularies hold accented letters, and seldom the accents alone.
        word = word if self._legacy else composed(word)
        ids = self.tokenizer.encode(word, add_special_tokens=False).ids
        # SentencePiece keeps its control tokens among the pieces, so text can still spell one.
        kept = tuple(self.unknown if one in (self.start, self.end) else one for one in ids)
        # A zero-width word has no subword, yet needs a place for its tag.
        return kept or (self.unknown,)


def _unpickled(tokenizer: str, legacy: bool) -> Subwords:
    return Subwords(Tokenizer.from_str(tokenizer), legacy=legacy)
