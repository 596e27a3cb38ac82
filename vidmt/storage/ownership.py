"""Keeping a second workspace from writing to, or collecting, the stores in a bucket."""

import uuid
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.storage.files import write_bytes

OWNER = "OWNER"


def claim(stores: Path, identity: Path) -> None:
    """A workspace's locks and its list of stores in use say nothing of another's."""
    owner = stores / OWNER
    if not identity.exists():
        write_bytes(identity, uuid.uuid4().hex.encode())
    try:
        if not owner.exists():
            write_bytes(owner, identity.read_bytes())
        ours = owner.read_bytes() == identity.read_bytes()
    except OSError as error:
        raise VidmtError(f"storage.features: cannot write to {stores}: {error}") from None
    if not ours:
        raise VidmtError(
            f"another workspace writes the stores in {stores}; give this one its own "
            f"storage.features, or delete {owner} to take them over"
        )
