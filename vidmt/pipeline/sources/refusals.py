"""What a server's refusal means. Nearly all come as one exception class, so the text decides."""

import re

from vidmt.records import Reason

# In order: YouTube's notice of throttling may begin with "Video unavailable".
MEANINGS = [
    (r"try again later|rate-limited|(http error|returned|error ') ?(429|403)", Reason.THROTTLED),
    (r"not a bot|captcha|ip is likely being blocked", Reason.BLOCKED),
    (r"requested format is not available|not available on this app", Reason.SETUP),
    (r"ffmpeg is not installed|ffmpeg could not be found|cookies file", Reason.SETUP),
    (r"private video|this video is private", Reason.PRIVATE),
    (r"confirm your age|please sign in|members-only", Reason.LOGIN),
    (r"available in your country|blocked it in your country", Reason.REGION),
    (r"removed by the uploader|has been terminated", Reason.REMOVED),
    (r"been removed for|copyright claim", Reason.REMOVED),
    (r"video (is )?unavailable|content isn't available|video is not available", Reason.UNAVAILABLE),
    (r"(http error|returned|error ') ?(404|410)|unsupported url", Reason.NOT_FOUND),
]


def meaning(message: str) -> Reason:
    """What is not understood is taken as a passing fault, never as a verdict on the clip."""
    text = message.lower().replace("’", "'")
    return next((why for pattern, why in MEANINGS if re.search(pattern, text)), Reason.NETWORK)
