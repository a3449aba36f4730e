"""Reads the tokenizer of a Hugging Face model."""

import logging
from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer

from debias_jax.config.architecture import Architecture
from debias_jax.errors import InputError
from debias_jax.storage.hub import ModelFiles

logger = logging.getLogger(__name__)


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
    return tokenizer.backend_tokenizer


def _is_cased(vocabulary: Mapping[str, int]) -> bool:
    words = [subword for subword in vocabulary if subword.isalpha()]
    return sum(word != word.lower() for word in words) > len(words) / 100
