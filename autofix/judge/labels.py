"""The user's own names for optimizers and parameters, for the sentences of a report."""

from __future__ import annotations

from collections.abc import Iterable

from autofix.judge.numbers import Difference
from autofix.model.graph import Variable
from autofix.model.training import MANUAL, Update


class Labels:
    def __init__(self, variables: Iterable[Variable]) -> None:
        self._optimizers: dict[int | None, str] = {}
        self._parameters: dict[tuple[int | None, int | None], str] = {}
        for variable in variables:
            if variable.role == "optimizer":
                self._optimizers.setdefault(variable.optimizer, variable.text)
            elif variable.role == "leaf":
                self._parameters.setdefault((variable.optimizer, variable.place), variable.text)

    def optimizer(self, number: int) -> str:
        if number == MANUAL:
            return "the hand-written update"
        return f"`{self._optimizers[number]}`" if number in self._optimizers else "the optimizer"

    def parameter(self, optimizer: int, place: int) -> str:
        name = self._parameters.get((optimizer, place))
        return f"`{name}`" if name else f"parameter {place + 1} of {self.optimizer(optimizer)}"

    def update(self, update: Update) -> str:
        return f"step {update.number + 1} of {self.optimizer(update.optimizer)}"

    def difference(self, found: Difference) -> str:
        step, parameter = self.update(found.update), self.parameter(found.update.optimizer, found.place)
        return {
            "gradient": f"at {step}, the gradient of {parameter} would be off {_share(found.size)}",
            "rate": f"{step} would have another learning rate",
            "settings": f"{step} would be made by another optimizer, or with other options",
            "parameters": f"{step} would train other parameters",
            "value": f"by {step}, {parameter} would hold other values",
            "state": f"after {step}, `{found.name}` would hold other values",
        }[found.what]

    def parting(self, found: Difference) -> str:
        if found.what == "parameters":
            return f"at {self.update(found.update)}: only one of them has those parameters in it"
        parameter = self.parameter(found.update.optimizer, found.place)
        what = {"gradient": f"the gradient of {parameter}", "rate": "the learning rate"}.get(found.what, parameter)
        amount = f"by a factor of {found.factor:.3g}" if found.factor else _share(found.size)
        return f"at {self.update(found.update)}: {what} differs {amount}"


def _share(size: float) -> str:
    return "entirely" if size >= 0.9 else f"by {size:.0%}" if size >= 0.01 else f"by {size:.2%}"
