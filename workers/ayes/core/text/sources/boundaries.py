"""Where a bare link or DOI ends in running text. The patterns never backtrack far, so time stays linear."""

_CJK = r"\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # and Thai: no space need precede them
_NEVER = (
    r"\x00-\xa0«»\u060c\u061b\u061f\u0964\u2000-\u200b\u200e\u200f\u2014-\u206f\u2190-\u2bff\u3000-\u3004"
    r"\u3008-\u303f\ufe00-\uffff\U0001f000-\U0001faff"
)  # ASCII aside: spaces, punctuation, symbols and emoji
_ANY_LETTERS = rf"[^{_NEVER}]++"
# Chinese or Japanese straight after a Latin letter, a digit or a stop is the sentence going on.
_LETTERS = rf"[^{_NEVER}{_CJK}]++|(?<![a-z0-9,;.!])[{_CJK}]++"
# A bar ends a link, as in tables and wiki templates, unless it is inside a parameter's value.
_VALUE_WITH_BARS = r"=(?:[\w%+.:,-]*+\|++(?![\w-]*+[ ]?=|https?:)(?=[\w%&-]))*+"
_ASCII = rf"[a-z0-9/._~%?#&+:@!$'*^-]++|{_VALUE_WITH_BARS}|[,;](?!https?://|www\.|doi:|10\.[0-9]{{4,9}}/)"
_SICI = r"<[0-9a-z]{0,12}:[0-9a-z:-]{1,48}>"  # part of many DOIs of the 1990s


def _run(letters: str) -> str:
    """The characters of a link, with brackets only in pairs."""
    plain = f"{_ASCII}|{letters}"
    pairs = rf"\((?:{plain}|\((?:{plain})*+\))*+\)|\[(?:{plain})*+\]|\{{(?:{plain})*+\}}"
    return rf"(?:{plain}|{pairs}|{_SICI})*+"


RUN = _run(_LETTERS)
CREDENTIALS = r"(?:[\w.~%:!$&*+=-]*+@)*+"
# After a dot, they belong to the host if it would have no dot without them, or if the link goes on.
_TOP_LEVEL = rf"(?:www\.)?+(?:[\w-]++|[{_CJK}]++)\.[{_CJK}]++"
_LABEL = rf"(?<=\.)[{_CJK}]{{1,12}}+(?=/|:[0-9]|\.[a-z]|(?<=中[国國]|香港|台[湾灣]|한국)(?![{_CJK}]))"
_HOST = rf"(?:\[[0-9a-f:.]++\]|(?:(?<=/){_TOP_LEVEL}|[\w.-]++|{_LETTERS}|{_LABEL})++)(?::[0-9]++)?"
# A wiki's titles mix scripts freely.
HOST_AND_PATH = rf"{_HOST}(?:/wiki/{_run(_ANY_LETTERS)}|[/?#]{RUN})?"


def trim(text: str) -> str:
    """Drops the punctuation that belongs to the sentence."""
    return text.rstrip(".,;:!?'*~")
