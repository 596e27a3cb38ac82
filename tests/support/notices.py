"""What vidmt tells the user."""

from vidmt.progress import log


def record_notices(monkeypatch):
    """A list that collects later warnings, wherever an earlier test has sent the logger."""
    said = []
    monkeypatch.setattr(log, "warning", said.append)
    return said
