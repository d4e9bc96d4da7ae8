"""Says in one line what a library's exception means to the user."""

from aiokafka.errors import KafkaConnectionError, KafkaError
from cyclopts import CycloptsError
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ayes.config import ConfigFile
from ayes.errors import AyesError, SetupError
from ayes.kafka.patches.login import LoginFailed, LoginRefused
from ayes.settings import Settings


def as_fault(error: BaseException) -> AyesError | None:
    """Returns the one-line error to show for an exception. A bug gets None, since it needs its traceback."""
    match error:
        case AyesError():
            return error
        case ExceptionGroup(exceptions=[first, *_]):
            return as_fault(first)
        # Cyclopts' own wording would quote the values, passwords among them.
        case CycloptsError(__cause__=ValidationError() as invalid) | (ValidationError() as invalid):
            problems = invalid.errors()
            if all(not problem["loc"] or problem["loc"][0] in Settings.model_fields for problem in problems):
                return SetupError("; ".join(map(_bad_setting, problems)))
        case CycloptsError():
            return SetupError(" ".join(str(error).split()))
        case LoginRefused():
            return SetupError(str(error))
        case LoginFailed():
            return AyesError(str(error))
        case KafkaConnectionError():
            return AyesError(
                f"Cannot reach Kafka ({error}). Start one with `ayes up`, or name yours with --broker."
            )
        case KafkaError():
            return AyesError(f"Kafka failed: {error}")
    return None


def _bad_setting(problem: ErrorDetails) -> str:
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return reason
    name = str(problem["loc"][0])
    flag = f"--{name.replace('_', '-')}"
    variable, file = f"AYES_{name.upper()}", ConfigFile()
    place = (
        file.place_of(variable) if file.values.get(name) == problem["input"] or problem["loc"][1:] else None
    )
    return f"{place or f'{flag} ({variable})'}: {reason}"
