"""Imports ONNX Runtime with its telemetry off."""

import os
from types import ModuleType

_SWITCH = "ORT_DISABLE_TELEMETRY"


def import_quietly() -> ModuleType:
    """Returns `onnxruntime`. Whoever has set ORT_DISABLE_TELEMETRY keeps their choice."""
    # Only the variable, set before the library starts, prevents the uploader and the device id.
    quiet = os.environ.setdefault(_SWITCH, "1") == "1"
    import onnxruntime

    if quiet:
        # For builds that ignore the variable, and a host program that imported it before us.
        onnxruntime.disable_telemetry_events()
    return onnxruntime
