"""Words to subword ids."""

import functools
from collections.abc import Callable

from tokenizers import Tokenizer

_CACHED_WORDS = 2**17


class Subwords:
    """Splits one word at a time with an encoder's tokenizer, and remembers recent words.

    Attributes:
        split: Returns a word's ids. There is always at least one.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # A typed "[SEP]" is text, not the control token.
        tokenizer.encode_special_tokens = True
        self.tokenizer = tokenizer
        self.start, self.end = tokenizer.encode("").ids
        self.unknown = tokenizer.get_vocab()[tokenizer.model.unk_token]
        self.split: Callable[[str], tuple[int, ...]] = functools.lru_cache(_CACHED_WORDS)(
            self._split
        )

    def spell(self, word: str) -> list[str]:
        """Returns a word's subwords as the vocabulary writes them."""
        return [self.tokenizer.id_to_token(subword) for subword in self.split(word)]

    def _split(self, word: str) -> tuple[int, ...]:
        # A lone surrogate cannot cross into Rust.
        word = word.encode("utf-8", "ignore").decode()
        # A zero-width word has no subword, yet needs a place for its tag.
        return tuple(self.tokenizer.encode(word, add_special_tokens=False).ids) or (self.unknown,)
