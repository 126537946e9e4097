"""A machine's description: an order for the opcodes, and one option for every rule in the library."""

import random
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

import yaml
from case_builder import OPERATIONS

TEMPLATE = Path(__file__).with_name("template")

_LIBRARY = yaml.safe_load(Path(__file__).with_name("library.yaml").read_text(encoding="utf-8"))
DOCUMENTED: list[str] = list(_LIBRARY["documented"])
HIDDEN: list[str] = list(_LIBRARY["hidden"])


def _governed(unit: str, rules: dict[str, list[object]]) -> dict[str, list[object]]:
    """An option of `switch` becomes a rule and the option that it follows in mode 1: "cache_hit 2"."""
    switches = [f"{unit}_{rule} {n}" for rule in rules["switch"] for n in range(len(rules[str(rule)]))]
    return {**rules, **_LIBRARY["governor"], "switch": switches}


_MECHANISMS = _LIBRARY["documented"] | {unit: _governed(unit, _LIBRARY["hidden"][unit]) for unit in HIDDEN}
# Each rule's options, by a name such as cache_set.
RULES: dict[str, list[str]] = {
    f"{mechanism}_{rule}": [str(option) for option in options]
    for mechanism, rules in _MECHANISMS.items()
    for rule, options in rules.items()
}


def rules_of(mechanism: str) -> list[str]:
    return [rule for rule in RULES if rule.startswith(f"{mechanism}_")]


def switched(option: str) -> tuple[str, str]:
    """The rule that an option of `switch` changes, and its expression in mode 1."""
    rule, number = option.split()
    return rule, RULES[rule][int(number)]


@dataclass(frozen=True)
class Description:
    name: str
    opcodes: list[str]
    choices: dict[str, int]

    @classmethod
    def draw(cls, rng: random.Random) -> "Description":
        name = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()
        return cls(name, rng.sample(OPERATIONS, 16), {}).redrawn(rng, _MECHANISMS)

    def redrawn(self, rng: random.Random, mechanisms: Iterable[str]) -> "Description":
        rules = [rule for mechanism in mechanisms for rule in rules_of(mechanism)]
        return self.changed({rule: rng.randrange(len(RULES[rule])) for rule in rules})

    def changed(self, choices: Mapping[str, int]) -> "Description":
        return replace(self, choices={**self.choices, **choices})

    @property
    def rules(self) -> dict[str, str]:
        """Each rule's expression."""
        rules = {rule: RULES[rule][choice] for rule, choice in self.choices.items()}
        for unit in HIDDEN:
            rule, second = switched(rules.pop(f"{unit}_switch"))
            rules[rule] = f"pick(mode, {second}, {rules[rule]})"
        return rules

    def render(self, file: Path, rules: Mapping[str, str]) -> str:
        """A file of the template, with this machine's name and opcodes and these rules."""
        values = dict(rules)
        if file.suffix in (".c", ".h"):
            values = {
                k: text if re.fullmatch(r'\w+|".*"', text) else f"({text})" for k, text in values.items()
            }
        values |= {name: str(opcode) for opcode, name in enumerate(self.opcodes)}
        template = Template(file.read_text(encoding="utf-8"))
        return template.substitute(values, name=self.name, opcodes=", ".join(self.opcodes))
