"""Reads the tokenizer of a Hugging Face model."""

import importlib.util
import logging
from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.storage.hub import ModelFiles

logger = logging.getLogger(__name__)

_SENTENCEPIECE_FILES = ("spm.model", "sentencepiece.bpe.model")


def load_tokenizer(
    files: ModelFiles, config: Mapping[str, Any], architecture: Architecture
) -> Tokenizer:
    """Returns the model's tokenizer, once it is known to fit the model."""
    import transformers

    def load(**options: Any) -> Any:
        # Some models pair one family's body with another's tokenizer.
        named = {key: config[key] for key in ("tokenizer_class",) if config.get(key)}
        return transformers.AutoTokenizer.from_pretrained(
            files.name,
            config=transformers.AutoConfig.for_model(architecture.family, **named),
            local_files_only=files.offline,
            trust_remote_code=False,
            **options,
        )

    _check_readable(files)
    tokenizer = load()
    # Given a bare vocab.txt, as BioBERT has, transformers assumes lower case without a word.
    if getattr(tokenizer, "do_lower_case", False) and _is_cased(tokenizer.get_vocab()):
        if "do_lower_case" in (files.read_json("tokenizer_config.json") or {}):
            logger.warning(
                "%s: its vocabulary has capitals, yet tokenizer_config.json says do_lower_case.",
                files.name,
            )
        else:
            logger.info("%s: its vocabulary has capitals, so letter case is kept.", files.name)
            tokenizer = load(do_lower_case=False)
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= architecture.vocabulary:
        raise InputError(
            f"the tokenizer has {len(tokenizer)} subwords and the model {architecture.vocabulary}. "
            "Put the model's own vocab.txt or tokenizer.json beside it.",
            files.name,
        )
    return _with_usual_unknown(tokenizer.backend_tokenizer)


def _check_readable(files: ModelFiles) -> None:
    """Without SentencePiece, transformers takes its file for tiktoken's, and asks for that."""
    if importlib.util.find_spec("sentencepiece") or files.find("tokenizer.json"):
        return
    if name := next(filter(files.find, _SENTENCEPIECE_FILES), None):
        raise InputError(
            f"its tokenizer comes only as {name}. Run `pip install sentencepiece`, or put a "
            "tokenizer.json beside it.",
            files.name,
        )


def _with_usual_unknown(tokenizer: Tokenizer) -> Tokenizer:
    """`Subwords` looks for "<unk>" where a model does not name its unknown token."""
    if getattr(tokenizer.model, "unk_token", None) or tokenizer.token_to_id("<unk>") is not None:
        return tokenizer
    return Tokenizer.from_str(tokenizer.to_str().replace('"[UNK]"', '"<unk>"'))


def _is_cased(vocabulary: Mapping[str, int]) -> bool:
    words = [subword for subword in vocabulary if subword.isalpha()]
    return sum(word != word.lower() for word in words) > len(words) / 100
