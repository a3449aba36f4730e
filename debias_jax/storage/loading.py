"""Opens whatever `--model` names."""

from tokenizers import Tokenizer

from debias_jax.config.manifest import Manifest
from debias_jax.corpus.splitter import JOINERS
from debias_jax.errors import InputError
from debias_jax.models import runtime
from debias_jax.models.network import Network, Weights
from debias_jax.storage.pretrained import load_pretrained
from debias_jax.storage.run import RunFolder

_LONGEST_WINDOW = 512


def load_model(model: str) -> tuple[Manifest, Tokenizer, Weights]:
    """Loads a run's best weights, or a Hugging Face token classifier."""
    runtime.prepare()
    if run := RunFolder.find(model):
        from debias_jax.storage.checkpoints import restore

        manifest, tokenizer, weights = run.manifest(), run.tokenizer(), restore(run.best)
    else:
        pretrained = load_pretrained(model)
        if not pretrained.tags:
            raise InputError(
                "this model is no token classifier. Fine-tune it first, with train --encoder.",
                model,
            )
        if "O" not in pretrained.tags:
            raise InputError(
                "none of the model's labels is O, so they are no entity tags. "
                "Name them under id2label in its config.json.",
                model,
            )
        manifest = Manifest(
            architecture=pretrained.architecture,
            tags=pretrained.tags,
            max_length=min(pretrained.architecture.positions, _LONGEST_WINDOW),
            # Most published taggers learnt from CoNLL's words, which keep their inner punctuation.
            joiners=JOINERS,
        )
        tokenizer, weights = pretrained.tokenizer, pretrained.weights
    return manifest, tokenizer, Network.of(manifest).checked(weights, model)
