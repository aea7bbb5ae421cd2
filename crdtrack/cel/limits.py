"""How much running rules may cost, and how much work crdtrack puts into them."""

from contextvars import ContextVar

CALL_COST_LIMIT = 1_000_000
"""For one run of one rule."""
OBJECT_COST_LIMIT = 10_000_000
"""For all the rules that one write runs."""
_STEPS = 20_000_000


class CostExceeded(Exception):
    def __init__(self) -> None:
        super().__init__("operation cancelled: actual cost limit exceeded")


class TooMuchWork(Exception):
    """crdtrack gave up, so what the server would answer is not known."""

    def __init__(self, why: str = "it takes more work than crdtrack spends on one object") -> None:
        super().__init__(why)


class Budget:
    """What is left for the rules of one object.

    The server charges next to nothing for some long operations, such as comparing nested lists,
    and relies on the request's timeout. Counting steps as well as cost stands in for that.
    """

    __slots__ = ("cost", "steps")

    def __init__(self) -> None:
        self.cost = OBJECT_COST_LIMIT
        self.steps = _STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TooMuchWork


current_budget: ContextVar[Budget] = ContextVar("budget")


def spend(steps: int) -> None:
    """Call it before work that the server's cost does not bound. A step is about one list item."""
    (current_budget.get(None) or Budget()).spend(steps)
