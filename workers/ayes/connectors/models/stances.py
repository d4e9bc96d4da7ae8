"""What the reader asks of a model, whichever kind it is."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol


class Question(NamedTuple):
    """Asks which side a comment's text takes on a proposal."""

    proposal: str
    text: str


class Side(NamedTuple):
    stance: Literal["support", "oppose"]
    confidence: float


class StanceModel(Protocol):
    name: str

    async def sides(self, questions: Sequence[Question]) -> list[Side | None]:
        """Answers each question by itself, with None where it is unsure. Raises ModelUnavailable."""
