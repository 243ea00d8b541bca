"""The packages that only some formats need. Each is installed with one of sqlmr's extras."""

import contextlib
from collections.abc import Iterator

from sqlmr.errors import UnsupportedError


@contextlib.contextmanager
def importing(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import into an error that names the extra."""
    try:
        yield
    except ImportError as error:
        raise UnsupportedError(f"{purpose} needs the package {error.name}. Run: pip install 'sqlmr[{extra}]'") from None
