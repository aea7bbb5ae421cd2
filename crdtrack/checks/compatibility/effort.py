"""How much work the proofs and searches of one CRD get together, counted in steps.

Once the shared steps are spent, each still gets a few, which settle the simple cases.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from crdtrack.cel.limits import Budget

_Value = TypeVar("_Value")
_STEPS_FOR_A_CRD = 600_000
_STEPS_ASSURED = 400
_RUNNING_STEPS = 10
"""So many steps of a running rule take as long as one step here."""


@dataclass
class _Shared:
    left: int


_shared: ContextVar[_Shared] = ContextVar("effort")


@contextmanager
def shared_effort() -> Iterator[None]:
    token = _shared.set(_Shared(_STEPS_FOR_A_CRD))
    try:
        yield
    finally:
        _shared.reset(token)


class Effort:
    """Of one proof or search, which gets `most` steps at best."""

    def __init__(self, most: int = _STEPS_FOR_A_CRD // 3) -> None:
        self._shared = _shared.get(_Shared(_STEPS_FOR_A_CRD))
        self.left = min(most, max(self._shared.left, _STEPS_ASSURED))

    def affords(self, steps: int) -> bool:
        """Spends them, or what is left."""
        spent = min(steps, self.left)
        self.left -= spent
        self._shared.left -= spent
        return spent == steps


def within(values: Iterable[_Value], steps_each: int, budget: Budget) -> Iterator[_Value]:
    """As many as one search can afford to try. The rules that it runs spend `budget`."""
    effort = Effort()
    budget.steps = before = min(budget.steps, effort.left * _RUNNING_STEPS)
    for value in values:
        ran, before = before - budget.steps, budget.steps
        if not effort.affords(steps_each + ran // _RUNNING_STEPS):
            return
        yield value
