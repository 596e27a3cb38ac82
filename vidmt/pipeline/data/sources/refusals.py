"""What a server's refusal means. Nearly all come as one exception class, so the text decides."""

import re

from vidmt.records import Reason

BAN = "this content isn't available"  # without "try again later", a ban of about a week

# In order: YouTube's notices of throttling and of a ban may begin with "Video unavailable".
MEANINGS = [
    (r"try again later|rate-limited|(http error|returned|error ') ?(429|403)", Reason.THROTTLED),
    (r"not a bot|captcha|ip is likely being blocked", Reason.BLOCKED),
    (r"failed to extract any player response", Reason.BLOCKED),
    (BAN, Reason.BLOCKED),
    (r"requested format is not available|not available on this app", Reason.SETUP),
    (r"ffmpeg is not installed|ffmpeg could not be found|cookies file|load cookies", Reason.SETUP),
    (r"private video|this video is private", Reason.PRIVATE),
    (r"confirm your age|please sign in|members-only", Reason.LOGIN),
    (r"available in your country|blocked it in your country", Reason.REGION),
    (r"removed by the uploader|has been terminated|closed their youtube account", Reason.REMOVED),
    (r"does not exist|drm protected|been removed for|copyright claim", Reason.REMOVED),
    (r"video (is )?unavailable|video is not available", Reason.UNAVAILABLE),
    (r"(http error|returned|error ') ?(404|410)|unsupported url", Reason.NOT_FOUND),
]


def meaning(message: str) -> Reason:
    """What is not understood is taken as a passing fault, never as a verdict on the clip."""
    text = _plain(message)
    return next((why for pattern, why in MEANINGS if re.search(pattern, text)), Reason.NETWORK)


def is_ban(message: str) -> bool:
    return BAN in _plain(message) and meaning(message) == Reason.BLOCKED


def _plain(message: str) -> str:
    return message.lower().replace("’", "'")
