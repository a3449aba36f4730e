"""RoBERTa (Liu et al., 2019): BERT, with positions that start after the padding token's id."""

import dataclasses
from typing import Any

from debias_jax.config.architecture import Architecture
from debias_jax.models.encoders.bert import BertFamily
from debias_jax.models.encoders.family import Config


class RobertaFamily(BertFamily):
    """The English models."""

    classifier = "RobertaForTokenClassification"
    prefix = "roberta"

    def read(self, config: Config) -> Architecture:
        return dataclasses.replace(super().read(config), first_position=config["pad_token_id"] + 1)

    def write(self, architecture: Architecture) -> dict[str, Any]:
        return super().write(architecture) | {"pad_token_id": architecture.first_position - 1}


class XlmRobertaFamily(RobertaFamily):
    """The multilingual models (Conneau et al., 2020)."""

    classifier = "XLMRobertaForTokenClassification"
