"""The templates of all that an agent is told. Their words are in configs/prompts/."""

import re

from pydantic import field_validator

from harness.schema import Strict

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


class Prompts(Strict):
    first: str
    workspace_only: str
    protected: str
    ignored: str
    failure: str
    output: str
    repeated: str
    unchanged: str
    keep_working: str
    carry_on: str
    incident: str
    restarted: str
    message: str
    # These have defaults so that older prompt files still load, and their entries keep their ids.
    restarted_without_files: str = (
        "Your container was restarted. No process that you started is running, "
        "and what was not saved is gone."
    )
    services_stopped: str = "If the checks need services of yours, start them again before you stop."
    taken_over: str = "Work on this task has already begun, and its files are in place. Carry it on."

    @field_validator("first")
    @classmethod
    def _gives_the_task(cls, template: str) -> str:
        if "instruction" not in PLACEHOLDER.findall(template):
            raise ValueError("without {instruction} in it, the agent is never told its task")
        return template


def fill(template: str, **values: object) -> str:
    """In one pass, so that braces in a value or in shell text stay as they are."""
    return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), template).strip()
