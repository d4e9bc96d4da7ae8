"""Hashes a plan's success criteria, since a language model cannot compute a hash itself."""

import hashlib
import unicodedata
from collections.abc import Iterable

# Unicode's White_Space property, spelled out because no two languages' `trim` agree.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def criteria_hash(criteria: str | Iterable[str]) -> str:
    """Returns the SHA-256 of a set of criteria, in hex.

    Order, repeats, Unicode form and surrounding space make no difference.

    A lone string is one criterion.
    """
    texts = [criteria] if isinstance(criteria, str) else criteria
    items = {unicodedata.normalize("NFC", text).strip(_SPACE).encode() for text in texts}
    netstrings = (b"%d:%b," % (len(item), item) for item in sorted(items) if item)
    return hashlib.sha256(b"".join(netstrings)).hexdigest()
