"""How a trained model is loaded and run."""

import dataclasses

from debias_jax.config.dictionary import DictionaryOptions
from debias_jax.config.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(DictionaryOptions):
    """The flags that every command which runs a model shares."""

    model: str | None = setting(
        None, "A run's folder, an export, or a Hugging Face token classifier by name or folder."
    )
    decoding: str | None = setting(
        None,
        "viterbi finds the best tags that obey the BIO rules; greedy takes each word's best; spans "
        "keeps each entity that is likely as a whole. Default: the model's own, or viterbi.",
        choices=("viterbi", "greedy", "spans"),
    )
    outside_shift: float = setting(
        0.0, "Lowers the logit of O by this much, which buys recall with precision."
    )
    min_score: float = setting(
        0.0, "Leaves out the entities whose score is below this.", minimum=0, maximum=1
    )
    batch_size: int | None = setting(
        None,
        "Rows of 128 subwords in a call to the device; it changes speed and memory, not the "
        "result. Default: 8 on a CPU, 64 on an accelerator, and 2 or 4 for an ONNX export.",
        minimum=1,
    )
    max_length: int | None = setting(
        None,
        "Subwords in a window; longer sentences run in overlapping windows. Default: the model's.",
        minimum=8,
    )
    consistent: bool | None = setting(
        None,
        "Makes each document agree with itself about its abbreviations and names. Default: the "
        "model's own choice.",
    )
    link: bool = setting(
        False, "Gives entities the concept ids of the dictionary and of the training split."
    )
    dictionary_bonus: float | None = setting(
        None,
        "Added to the logits of a hit's tags, times the hit's weight: 1 is gentle, and 1000 "
        "overrides the model. "
        "Default: 0 for a model that was trained to read a dictionary, and 2 for any other.",
        minimum=0,
    )
    precision: str = setting(
        "fp32",
        "Type of the matrix products. tf32 is an accelerator's faster, coarser product.",
        choices=("fp32", "tf32"),
    )
