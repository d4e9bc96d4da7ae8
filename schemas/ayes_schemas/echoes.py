"""Events on the echoes topic."""

from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field

from ayes_schemas.fields import Id, Model


class GateInput(Model):
    gate_id: Id = Field(validation_alias=AliasChoices("gate_id", "plan_id"))


class GateOpened(GateInput):
    type: Literal["gate.opened"] = "gate.opened"


class ExecutorEchoed(GateInput):
    model_config = ConfigDict(extra="allow")

    type: Literal["executor.echoed"] = "executor.echoed"
    executor_id: Id = Field(validation_alias=AliasChoices("executor_id", "branch_name"))


class GateCancelled(GateInput):
    type: Literal["gate.cancelled"] = "gate.cancelled"


EchoEvent = GateOpened | ExecutorEchoed | GateCancelled
