"""A video as a file that the decoder can open, wherever it is kept."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from vidmt.errors import ClipError
from vidmt.records import Reason
from vidmt.storage.locations import is_remote, locate, storage_errors


@contextmanager
def local_copy(path: str) -> Iterator[str]:
    """Downloaded whole, so that a broken transfer is never taken for a corrupt video."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryFile() as copy:  # it has no name, so a kill leaves nothing behind
        try:
            with locate(path).open("rb") as remote:
                shutil.copyfileobj(remote, copy)
            copy.flush()
        except FileNotFoundError:
            raise ClipError(Reason.NOT_FOUND, "no such object") from None
        except storage_errors() as error:
            raise ClipError(Reason.NETWORK, str(error)) from None
        yield f"/dev/fd/{copy.fileno()}"
