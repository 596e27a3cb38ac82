"""Taking out of a ledger the passwords and tokens that release 0.2.0 stored with its URLs."""

from vidmt.config import VideoSettings
from vidmt.pipeline.data.network import public_location
from vidmt.redaction import redact
from vidmt.storage.ledger import Ledger

SUSPECT = "GLOB '*[?;=]*' OR {0} GLOB '*://*[@#]*'"


def scrub(ledger: Ledger, settings: VideoSettings) -> None:
    """Dates and counts stay as they are, and a clean ledger is not written to."""
    urls = (settings.youtube_url, settings.mirror_url, settings.proxy)
    updates: list[tuple[str, tuple[object, ...]]] = []

    def suspects(table: str, key: str, column: str, *more: str) -> list[tuple]:
        where = f"{column} {SUSPECT.format(column)}"
        return ledger.query(f"SELECT {', '.join([key, column, *more])} FROM {table} WHERE {where}")

    def update(table: str, key: str, column: str, row: str, old: str, new: str) -> None:
        if new != old:
            sql = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {key} = ?"
            updates.append((sql, (new, row)))

    for clip, location in suspects("clips", "id", "location"):
        update("clips", "id", "location", clip, location, public_location(location))
    for clip, request in suspects("downloads", "clip", "request"):
        span, _, location = request.partition(" ")
        update("downloads", "clip", "request", clip, request, f"{span} {public_location(location)}")
    for clip, message, request in ledger.query(
        "SELECT clip, message, request FROM downloads WHERE message GLOB '*[@?;=]*' "
        "OR (message NOT NULL AND request GLOB '*[@?]*')"
    ):
        location = (request or "").partition(" ")[2]
        clean = redact(message, location if "://" in location else None, *urls)
        update("downloads", "clip", "message", clip, message, clean)
    for name, _ in suspects("archives", "name", "name"):
        url, _, version = name.rpartition(" ")
        update("archives", "name", "name", name, name, f"{public_location(url)} {version}")
    if updates:
        for sql, parameters in updates:
            ledger.query(sql, *parameters)
        ledger.query("COMMIT")
        ledger.query("VACUUM")  # rows that 0.2.0 replaced are still in the file's free pages
