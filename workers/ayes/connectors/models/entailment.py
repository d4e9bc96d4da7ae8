"""Reads stances with an entailment model on this machine's CPU. It needs the `models` extra.

A comment supports a proposal if it entails it, and opposes it if it contradicts it. But such a model finds
a contradiction in many a remark on something else, and a faint side in any text. So a comment must pass:

1. It makes a statement: questions and thanks are left out.
2. It is on the proposal's topic, by a small model of sentence embeddings.
3. One side is far more likely than the other.
4. Unless that side is all but certain, the model also finds that the comment is an argument.

The thresholds were chosen on the default models. benchmarks/models/reader.py measures any others.
"""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ayes.connectors.models.stances import Question, Side
from ayes.errors import SetupError
from ayes_schemas import limits

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
DEFAULT_TOPIC_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

MIN_SIMILARITY = 0.35
MIN_SHARE = 0.8  # of the two sides' probability
CERTAIN = 0.9
MIN_ARGUMENT = 0.1
ARGUMENT = "This is an argument."

MOST_TOKENS = 512
PAIRS_AT_ONCE = 8

_OF_ANY_PROPOSAL = re.compile(r"\b(?:we|should)\b", re.IGNORECASE)  # These would make all proposals alike.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_NO_STATEMENT = re.compile(r"(?:many )?thank(?:s(?! to)| you)\b|.*\?\W{0,3}$", re.IGNORECASE)


def statements_in(question: Question) -> str:
    """Gives a comment's text without its questions and thanks, and without quotations of the proposal."""
    quoted = f"[\"“‘']{re.escape(question.proposal.rstrip('.'))}\\.?[\"”’']"
    sentences = _SENTENCE_END.split(re.sub(quoted, "", question.text, flags=re.IGNORECASE))
    return " ".join(sentence for sentence in sentences if not _NO_STATEMENT.match(sentence))


class EntailmentModel:
    """A StanceModel from Hugging Face or a folder. Raises SetupError if it cannot be loaded."""

    def __init__(self, name: str = "default", topic_model: str = DEFAULT_TOPIC_MODEL) -> None:
        name = DEFAULT_MODEL if name == "default" else name
        # Every reading shows the name, so it must not give a path away.
        self.name = (Path(name).resolve().name if Path(name).is_dir() else name)[: limits.ID_BYTES // 4]
        self._entailment = _Network(name, "AutoModelForSequenceClassification")
        labels = [label.lower() for _, label in sorted(self._entailment.model.config.id2label.items())]
        if "entailment" not in labels:
            raise SetupError(f"{name} is no entailment model: its labels are {', '.join(labels[:5])}.")
        self._labels = labels
        self._topics = _Network(topic_model, "AutoModel")

    async def sides(self, questions: Sequence[Question]) -> list[Side | None]:
        found: dict[Question, Side | None] = {}
        alike = sorted(set(questions), key=lambda each: (len(each.text), each))  # so that little is padding
        for start in range(0, len(alike), PAIRS_AT_ONCE):
            # In a thread, or Kafka's heartbeats would stop meanwhile.
            found |= await asyncio.to_thread(self._sides, alike[start : start + PAIRS_AT_ONCE])
        return [found.get(question) for question in questions]

    def _sides(self, questions: list[Question]) -> dict[Question, Side]:
        texts = {each: text for each in questions if (text := statements_in(each)) and self._fits(text, each)}
        relevant = [each for each, text in texts.items() if self._is_on_topic(text, each.proposal)]
        odds = self._odds([(texts[each], each.proposal.rstrip(".") + ".") for each in relevant])
        sides, doubtful = {}, []
        for question, (support, oppose) in zip(relevant, odds, strict=True):
            if (likelier := max(support, oppose)) > MIN_SHARE * (support + oppose):
                sides[question] = Side(
                    "support" if support > oppose else "oppose", likelier / (support + oppose)
                )
                doubtful += [question] if likelier < CERTAIN else []
        arguments = self._judge([(texts[each], ARGUMENT) for each in doubtful])
        for question, judged in zip(doubtful, arguments, strict=True):
            if judged["entailment"] < MIN_ARGUMENT:
                del sides[question]
        return sides

    def _fits(self, text: str, question: Question) -> bool:
        """Tells whether the model can take in the whole text. The end of one may turn it round."""
        return len(self._entailment.tokenizer(text, question.proposal)["input_ids"]) < MOST_TOKENS - 16

    def _is_on_topic(self, text: str, proposal: str) -> bool:
        bare = (_OF_ANY_PROPOSAL.sub("", each) for each in (text, proposal))
        said, proposed = (self._topics([each]).last_hidden_state.mean(1)[0] for each in bare)
        return bool(said @ proposed >= MIN_SIMILARITY * said.norm() * proposed.norm())

    def _odds(self, pairs: list[tuple[str, str]]) -> list[tuple[float, float]]:
        """Gives the probabilities that each text entails its proposal, and that it contradicts it."""
        judged = self._judge(pairs)
        if "contradiction" in self._labels:
            return [(each["entailment"], each["contradiction"]) for each in judged]
        denied = self._judge([(text, f"It is not true that {proposal}") for text, proposal in pairs])
        return [(yes["entailment"], no["entailment"]) for yes, no in zip(judged, denied, strict=True)]

    def _judge(self, pairs: list[tuple[str, str]]) -> list[dict[str, float]]:
        """Gives the probability of each label, for each premise and hypothesis."""
        rows = self._entailment(pairs).logits.softmax(-1).tolist() if pairs else []
        return [dict(zip(self._labels, row, strict=True)) for row in rows]


class _Network:
    """A model with its tokenizer. Each text of a call is a row of its own, which cannot affect another."""

    def __init__(self, name: str, kind: str) -> None:
        import transformers  # It takes seconds, and only this back end needs it.

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Otherwise a comment could hold the token that separates it from the proposal.
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False, split_special_tokens=True
            )
            self.model = getattr(transformers, kind).from_pretrained(
                name, trust_remote_code=False, dtype="float32"
            )
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot load the model {name}: {' '.join(str(error).split())[:300]}") from None
        self.model.requires_grad_(False)

    def __call__(self, texts: Sequence[str | tuple[str, str]]) -> Any:
        options = {"padding": True, "truncation": True, "max_length": MOST_TOKENS, "return_tensors": "pt"}
        return self.model(**self.tokenizer(texts, **options))
