"""ELECTRA (Clark et al., 2020): BERT, with embeddings that have a width of their own."""

import dataclasses
from typing import Any, ClassVar

from flax import nnx

from debias_jax.config.architecture import Architecture
from debias_jax.models.encoder import Encoder, Plan
from debias_jax.models.encoders.bert import Bert, BertFamily
from debias_jax.models.encoders.family import Config, Names, Options


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Options):
    embedding_width: int


class ElectraFamily(BertFamily):
    """A discriminator or a generator."""

    classifier = "ElectraForTokenClassification"
    prefix = "electra"
    modules: ClassVar[Names] = {**BertFamily.modules, "projection": "embeddings_project"}

    def network(self, plan: Plan, rngs: nnx.Rngs) -> Encoder:
        return Bert(plan, _Options.of(plan.architecture).embedding_width, rngs)

    def read(self, config: Config) -> Architecture:
        options = _Options(embedding_width=config["embedding_size"])
        return dataclasses.replace(super().read(config), options=options.pairs())

    def write(self, architecture: Architecture) -> dict[str, Any]:
        width = _Options.of(architecture).embedding_width
        return super().write(architecture) | {"embedding_size": width}
