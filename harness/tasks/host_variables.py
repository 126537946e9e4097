"""Environment variables that a task wants from the host. Plans hold their names, and never their values."""

import os
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel

from harness.errors import BadInput
from harness.tasks.task import Env, HostVariable, Task

SHORTEST_SECRET = 8  # Hiding every "1" or "true" would garble output and protect nothing.


def wanted_by(task: Task, *, solution: bool = True) -> Iterator[HostVariable]:
    tables = [task.env, task.solution_env if solution else {}]
    tables += (server.variables for server in task.mcp_servers.values())
    tables += (sidecar.env for sidecar in task.sidecars.values())
    for verifier in (verifier for step in task.steps for verifier in step.verifiers):
        tables += [verifier.env, verifier.own_system.env if verifier.own_system else {}]
    return (value for table in tables for value in table.values() if isinstance(value, HostVariable))


def allowing(task: Task, names: Collection[str]) -> Task:
    def marked(value: Any) -> Any:
        match value:
            case HostVariable():
                return value.model_copy(update={"allowed": value.name in names})
            case BaseModel():
                return value.model_copy(update={name: marked(field) for name, field in value})
            case dict():
                return {key: marked(item) for key, item in value.items()}
            case list():
                return [marked(item) for item in value]
        return value

    return marked(task) if names and any(wanted_by(task)) else task


def resolve(env: Env) -> dict[str, str]:
    return {name: value if isinstance(value, str) else value_of(value) for name, value in env.items()}


def value_of(variable: HostVariable) -> str:
    name = variable.name
    value = os.environ.get(name, variable.default) if variable.allowed else variable.default
    if value is None:
        fix = "It is not set" if variable.allowed else f"To hand it over, set allow_env=[{name}]"
        raise BadInput(f"needs the environment variable {name}. {fix}")
    return value


def redact(value: Any, task: Task) -> Any:
    """Takes the host's values out of text, however deeply it lies in lists and dicts."""
    names = {variable.name for variable in wanted_by(task) if variable.allowed}
    secrets = {name: secret for name in names if len(secret := os.environ.get(name, "")) >= SHORTEST_SECRET}

    def clean(value: Any) -> Any:
        match value:
            case str():
                for name, secret in secrets.items():
                    value = value.replace(secret, f"${{{name}}}")
            case BaseModel():
                return value.model_copy(update={name: clean(field) for name, field in value})
            case dict():
                return {clean(key): clean(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(clean, value))
        return value

    return clean(value) if secrets else value
