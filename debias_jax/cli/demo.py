"""Trains on a small synthetic corpus of voice commands, with PMI debiasing and masked entities.

It prints the scores, then tags one sentence before and after a contact is added.

Example:
  debias-jax demo --output_dir=runs/voice
"""

import dataclasses

from debias_jax.config.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class DemoOptions(Settings):
    """What the demo trains, and where it is kept."""

    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "An encoder's hub name or folder."
    )
    output_dir: str | None = setting(None, "Keep the model in this folder.")
    overwrite: bool = setting(False, "Replace the run that is already in --output_dir.")


SETTINGS = (DemoOptions,)


def run(options: DemoOptions) -> None:
    """Prints the demo's report."""
    from debias_jax.workflows.demo import demo

    print("\n\n".join(demo(options.encoder, options.output_dir, overwrite=options.overwrite)))
