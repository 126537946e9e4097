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
HIDDEN: list[str] = list(_LIBRARY["hidden"])
# Each rule's options, by a name such as cache_set.
RULES: dict[str, list[str]] = {
    f"{mechanism}_{rule}": [str(option) for option in options]
    for mechanism, rules in (_LIBRARY["documented"] | _LIBRARY["hidden"]).items()
    for rule, options in rules.items()
}


def mechanism_of(rule: str) -> str:
    return rule.partition("_")[0]


@dataclass(frozen=True)
class Description:
    name: str
    opcodes: list[str]
    choices: dict[str, int]

    @classmethod
    def draw(cls, rng: random.Random) -> "Description":
        name = "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()
        return cls(name, rng.sample(OPERATIONS, 16), {}).redrawn(rng, map(mechanism_of, RULES))

    def redrawn(self, rng: random.Random, mechanisms: Iterable[str]) -> "Description":
        again = set(mechanisms)
        drawn = {rule: rng.randrange(len(RULES[rule])) for rule in RULES if mechanism_of(rule) in again}
        return replace(self, choices=self.choices | drawn)

    @property
    def rules(self) -> dict[str, str]:
        return {rule: RULES[rule][choice] for rule, choice in self.choices.items()}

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
