"""DistilBERT (Sanh et al., 2019): BERT without token types, under other names."""

import dataclasses
from typing import ClassVar

from debias_jax.config.architecture import Architecture
from debias_jax.models.encoders.bert import BertFamily
from debias_jax.models.encoders.family import Config, Names, in_layers


class DistilBertFamily(BertFamily):
    """Its config has no epsilon for the norms, which is BERT's."""

    classifier = "DistilBertForTokenClassification"
    prefix = "distilbert"
    settings: ClassVar[Names] = {
        "vocabulary": "vocab_size",
        "hidden": "dim",
        "layers": "n_layers",
        "heads": "n_heads",
        "intermediate": "hidden_dim",
        "positions": "max_position_embeddings",
        "activation": "activation",
        "hidden_dropout": "dropout",
        "attention_dropout": "attention_dropout",
    }
    modules: ClassVar[Names] = {**BertFamily.modules} | in_layers(
        "transformer.layer",
        {
            "query": "attention.q_lin",
            "key": "attention.k_lin",
            "value": "attention.v_lin",
            "output": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "expand": "ffn.lin1",
            "contract": "ffn.lin2",
            "output_norm": "output_layer_norm",
        },
    )

    def read(self, config: Config) -> Architecture:
        return dataclasses.replace(super().read(config), token_types=0)
