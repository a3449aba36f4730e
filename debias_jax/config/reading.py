"""How input files are read."""

import dataclasses

from debias_jax.config.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions(Settings):
    """The flags that every command which reads text shares."""

    encoding: str = setting("utf-8-sig", "Text encoding of the input files.")
