"""Why each clip lacks its video or its features, in words that name no file."""

from collections.abc import Container

from vidmt.storage.ledger import Ledger

NOT_EXTRACTED = "not extracted yet"
NOT_IMPORTED = "not imported"


def why_no_video(ledger: Ledger) -> dict[str, str]:
    """For each clip of the corpus that has none, such as "missing: not found"."""
    return {
        video.clip: f"{video.state}: {_in_words(video.reason or 'not fetched yet')}"
        for _, video in ledger.clips_without_video()
    }


def why_no_features(
    ledger: Ledger, store: str, stored: Container[str], imported: bool
) -> dict[str, str]:
    """For each clip of the corpus that is not among the `stored`."""
    absent = [clip for clip in ledger.clips() if clip not in stored]
    if imported:
        return dict.fromkeys(absent, NOT_IMPORTED)
    failures = ledger.extraction_failures(store)
    causes = {clip: f"extraction failed: {_in_words(why)}" for clip, why in failures.items()}
    causes |= why_no_video(ledger)
    return {clip: causes.get(clip, NOT_EXTRACTED) for clip in absent}


def _in_words(reason: str) -> str:
    return reason.replace("_", " ")
