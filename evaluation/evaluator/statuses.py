"""What a ledger's status says of a request. Only a status that is known to mean success can be good."""

import re
from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum


class Fate(IntEnum):
    ANSWERED = 0
    REJECTED = 1
    FAILED = 2
    UNFINISHED = 3


_WORDS = {
    Fate.ANSWERED: r"(2\d\d|304)(\b.*)?|2xx|ok|okay|success(ful)?|succeeded|good|done|completed?|served",
    Fate.REJECTED: r"(429|503)(\b.*)?|.*(reject|refus|denied|(?<![a-z])shed|throttl|drop|limit|exhaust).*",
    Fate.UNFINISHED: r"|.*(time.?out|timed|unfinished|pending|running|flight|queued|lost|cancel|abandon).*",
    Fate.FAILED: r"-?\d+(\b.*)?|\dxx|.*(fail|err|abort|reset|unavailable|not.sent|expired).*",
}


def fate_of(status: str, good: Collection[str] = ()) -> Fate | None:
    """None for a word that is not known. `good` has the user's own words for success."""
    word = status.casefold().rstrip(".")
    if word in (one.strip().casefold().rstrip(".") for one in good):
        return Fate.ANSWERED
    word = re.sub(r"^http[\s_-]*", "", word)
    with suppress(ValueError):  # a spreadsheet may have made 2.00E+02 of it
        word = f"{float(word.replace(',', '.')):g}"
    return next((fate for fate, words in _WORDS.items() if re.fullmatch(words, word)), None)
