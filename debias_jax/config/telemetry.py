"""Switches off what libraries would report to their makers. ONNX Runtime has its own module."""

import os
import sys

_HUB = "HF_HUB_DISABLE_TELEMETRY"


def switch_off() -> None:
    """Leaves alone whatever the environment has chosen, on or off."""
    # JAX turns the TPU runtime's on as it is imported, so only a command comes early enough.
    os.environ.setdefault("ENABLE_RUNTIME_UPTIME_TELEMETRY", "0")
    if not os.environ.keys() & {_HUB, "DISABLE_TELEMETRY", "DO_NOT_TRACK"}:
        os.environ[_HUB] = "1"
        # The hub's library reads the variable once, as it is imported.
        if constants := sys.modules.get("huggingface_hub.constants"):
            setattr(constants, _HUB, True)
