"""Label selectors that the server and we can both evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Selector:
    """Objects that have `label`, with one of `values` if any are given."""

    label: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.label} in ({','.join(self.values)})" if self.values else self.label

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.label in labels and (not self.values or labels[self.label] in self.values)
