"""The files of a Hugging Face model, in a folder or on the hub."""

import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from debias_jax.errors import InputError

CONFIG, SAFETENSORS, _PICKLE = "config.json", "model.safetensors", "pytorch_model.bin"


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """Downloads a file when it is first asked for. A cached one needs no network."""

    name: str

    @functools.cached_property
    def offline(self) -> bool:
        """Whether the cache must serve alone. Otherwise each file would wait out its retries."""
        if Path(self.name).is_dir():
            return False
        import huggingface_hub as hub

        try:
            if hub.try_to_load_from_cache(self.name, CONFIG):
                hub.get_hf_file_metadata(hub.hf_hub_url(self.name, CONFIG))
        except (hub.errors.HfHubHTTPError, hub.errors.HFValidationError):
            pass
        except Exception:  # Its HTTP library's errors, and its own for HF_HUB_OFFLINE.
            return True
        return False

    def find(self, file: str) -> Path | None:
        """Returns None if the model has no such file."""
        if Path(self.name).is_dir():
            return path if (path := Path(self.name, file)).is_file() else None
        import huggingface_hub
        from huggingface_hub import errors

        try:
            return Path(
                huggingface_hub.hf_hub_download(self.name, file, local_files_only=self.offline)
            )
        except errors.GatedRepoError:
            cause = "the hub guards this model. Accept its terms there, and set HF_TOKEN."
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            cause = (
                "there is no such folder, and the hub has no such model. Check the spelling; a "
                "private model needs HF_TOKEN."
            )
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            if file != CONFIG:
                return None
            cause = (
                "there is no such folder, the model is not in the cache, and the hub cannot be "
                "reached. Check the network and HF_HUB_OFFLINE, or give a folder that holds it."
            )
            if isinstance(refusal := error.__cause__, errors.HfHubHTTPError):
                cause = (
                    "there is no such folder, and the hub refused this name with status "
                    f"{refusal.response.status_code}. Check the spelling, or try again later."
                )
        raise InputError(cause, self.name)

    def read_json(self, file: str) -> dict[str, Any] | None:
        """Returns None if the model has no such file."""
        path = self.find(file)
        return dict(json.loads(path.read_bytes())) if path else None

    def tensors(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yields every weight, from one file or from its shards."""
        for file, read in ((SAFETENSORS, _safetensors), (_PICKLE, _pickled)):
            if self.find(file):
                shards = {file}
            elif index := self.read_json(f"{file}.index.json"):
                shards = set(index["weight_map"].values())
            else:
                continue
            for shard in sorted(shards):
                if not (path := self.find(shard)):
                    raise InputError(f"the shard {shard} is missing. Fetch it again.", self.name)
                yield from read(path)
            return
        raise InputError(
            f"it has neither {SAFETENSORS} nor {_PICKLE}, or they are not cached and the hub "
            "cannot be reached.",
            self.name,
        )


def _safetensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import safetensors

    with safetensors.safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118 (the file is no mapping)
            yield key, file.get_tensor(key)


def _pickled(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    try:
        import torch
    except ImportError:
        raise InputError(
            "only PyTorch can read these weights safely. Run `pip install torch` (its CPU build is "
            f"enough), or put a {SAFETENSORS} beside them.",
            path,
        ) from None
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # PyTorch's own message advises loading it unsafely.
        raise InputError(
            "this is damaged, or holds more than weights, so it was not loaded. Fetch it again.",
            path,
        ) from error
    for key, tensor in tensors.items():
        yield key, tensor.detach().float().numpy()
