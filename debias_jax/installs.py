"""Says so in one line when something needs a library that the runtime install leaves out."""

import contextlib
from collections.abc import Iterator

from debias_jax.errors import InputError


class MissingLibraryError(InputError, ImportError):
    """Also an ImportError, so that a program can try `from debias_jax import train`."""


@contextlib.contextmanager
def full_install(feature: str, remedy: str = "") -> Iterator[None]:
    """Turns the lack of a library into an error that names the feature, and any other remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "debias_jax").partition(".")[0]
        if library == "debias_jax":
            raise
        raise MissingLibraryError(
            f"{feature} needs the full install, since {library} is missing. "
            f"Run `pip install .` in a clone of debias-jax{remedy and ', or '}{remedy}."
        ) from None
