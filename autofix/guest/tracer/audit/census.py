"""Every parameter: where it was made, who holds it, and whether gradients and steps reach it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from torch import nn

from ..boundary import Call
from ..leaves import MANUAL, Leaf, fingerprint
from ..modules import is_loaded, made_at
from ..sites import site_at
from .guard import guarded
from .holders import names_of, own_parameters, unregistered

if TYPE_CHECKING:
    from ..recorder import Recorder

_MOST_WEIGHTS = 5000


class Census:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._weights: dict[Leaf, dict[str, Any]] = {}
        """Described while they live: a script's model is often gone by the time that it ends."""
        self._optimizer_names: dict[int, str] = {}
        self._parallel: list[Any] = []

    def count(self, call: Call, loss: int) -> None:
        for leaf in itertools.chain(*call.fed.values(), call.loose):
            leaf.reached, leaf.last_reached = leaf.reached + 1, self._recorder.updates.total
            if call.accumulates:
                leaf.losses.add(loss)

    def lacks_some_of(self, call: Call) -> bool:
        unknown = (leaf for leaf in itertools.chain(*call.fed.values(), call.loose) if leaf not in self._weights)
        return len(self._weights) < _MOST_WEIGHTS and any(isinstance(leaf.tensor(), nn.Parameter) for leaf in unknown)

    @guarded
    def look(self, call: Call | None = None) -> None:
        leaves, modules = self._recorder.leaves, self._recorder.modules.live()
        self._weights = {
            leaf: weight
            for leaf, weight in self._weights.items()
            if leaf.tensor() is not None or leaf.reached > 2 or weight["is_successor"]
        }
        homes = {id(tensor): module for module in modules for tensor in own_parameters(module)}
        strays = {id(tensor): (owner, name, way) for owner in modules for name, way, tensor in unregistered(owner)}
        known = [leaves.of(tensor) for module in modules for tensor in own_parameters(module)]
        known += [leaf for leaf in leaves.known() if _is_weight(leaf) or id(leaf.tensor()) in strays]
        new = [leaf for leaf in dict.fromkeys(known) if leaf not in self._weights]
        self._enter(new[: _MOST_WEIGHTS - len(self._weights)], modules, homes, strays)
        for leaf in self._weights:
            if (tensor := leaf.tensor()) is not None:
                self._update(leaf, tensor, homes.get(id(tensor)), strays.get(id(tensor), [None])[0])
        self._mark_copies()
        if call and call.accumulates:
            self._mark_heirs(call)
        self._parallel = [
            site_at(made_at(module)) for module in modules if isinstance(module, nn.parallel.DistributedDataParallel)
        ]

    def _enter(self, new: list[Leaf], modules: list[Any], homes: dict[int, Any], strays: dict[int, Any]) -> None:
        optimizers = self._recorder.updates.optimizers()
        names = names_of(modules) if new or not self._optimizer_names.keys() >= optimizers.keys() else {}
        for number in (number for number, optimizer in optimizers.items() if id(optimizer) in names):
            self._optimizer_names.setdefault(number, names[id(optimizers[number])])
        gone = {
            each["name"] for leaf, each in self._weights.items() if leaf.trainers and id(leaf.tensor()) not in homes
        }
        for leaf in new:
            home = homes.get(id(leaf.tensor()))
            weight = self._weights[leaf] = self._described(leaf.tensor(), names, home, strays)
            weight["is_successor"] = home is not None and not leaf.trainers and weight["name"] in gone

    def _update(self, leaf: Leaf, tensor: Any, home: Any, owner: Any) -> None:
        weight = self._weights[leaf]
        weight["is_trainable"] |= tensor.requires_grad
        if owner is not None and not weight["has_trained_owner"]:
            siblings = map(self._recorder.leaves.find, nn.Module.parameters(owner))
            weight["has_trained_owner"] = any(sibling and sibling.trainers for sibling in siblings)
        if leaf.trainers and not leaf.is_stepped and tensor.requires_grad:
            mark = fingerprint(tensor)
            weight["is_changed"] |= weight.setdefault("first_mark", mark) != mark
        if not weight.get("was_reached"):
            # An evaluation in between says nothing about one that no gradient has reached yet.
            was_set = leaf.reached > 0 or weight.get("is_set", True)
            weight.update(was_reached=leaf.reached > 0, is_set=was_set and home is not None and _is_set(home))

    def _described(self, tensor: Any, names: dict[int, str], home: Any, strays: dict[int, Any]) -> dict[str, Any]:
        serial, site = self._recorder.modules.birth_of(tensor)
        is_lazy = isinstance(tensor, nn.parameter.UninitializedParameter)
        owner, attribute, way = strays.get(id(tensor), (None, "", ""))
        holder = owner if home is None else home
        return {
            "serial": serial,
            "name": names.get(id(tensor), "Parameter"),
            "module": names.get(id(home), ""),
            "stack": site or (None if holder is None else site_at(made_at(holder))),
            "shape": [] if is_lazy else list(tensor.shape),
            "is_trainable": False,
            "is_changed": False,
            "is_parameter": isinstance(tensor, nn.Parameter),
            "attribute": attribute,
            "container": way,
            "has_trained_owner": False,
        }

    def _mark_heirs(self, call: Call) -> None:
        shapes = {leaf.rank[0] for leaf in call.loose if leaf.rank and not leaf.trainers}
        held = (leaf for trainer in call.fed if trainer.steps > 2 for leaf in trainer.leaves)
        for leaf in filter(self._weights.__contains__, held):
            weight = self._weights[leaf]
            weight["has_heir"] = leaf.last_reached == 0 and tuple(weight["shape"]) in shapes

    def _mark_copies(self) -> None:
        """A network that starts as the twin of another is its target, its teacher or its successor."""
        matrices = {leaf: weight for leaf, weight in self._weights.items() if weight["shape"][1:]}
        loose = {
            leaf: weight
            for leaf, weight in self._weights.items()
            if not leaf.trainers and "original" not in weight and getattr(leaf.tensor(), "requires_grad", False)
        }
        shapes = {tuple(weight["shape"]) for weight in loose.values()}
        held = (leaf for leaf, weight in matrices.items() if leaf.trainers and tuple(weight["shape"]) in shapes)
        prints = {mark: matrices[leaf]["serial"] for leaf in held if (mark := fingerprint(leaf.tensor()))}
        originals = {
            _network(weight): prints[mark]
            for leaf, weight in loose.items()
            if prints and leaf in matrices and (mark := fingerprint(leaf.tensor())) in prints
        }
        for weight in loose.values():
            around = (serial for name, serial in originals.items() if weight["name"].startswith(name + "."))
            weight["original"] = next(around, -1)

    def describe(self) -> dict[str, Any]:
        weights = [
            {
                **{name: value for name, value in weight.items() if name not in ("first_mark", "was_reached")},
                "places": [[trainer.number, place] for trainer, place in leaf.trainers.items()],
                "reached": leaf.reached,
                "losses": list(leaf.losses),
                "is_stepped": leaf.is_stepped,
                "is_moved": leaf.is_moved,
                "is_changed": weight["is_changed"] or (bool(leaf.rank) and leaf.rank[1] != leaf.fingerprint),
                "is_input": leaf.is_input,
                "end": leaf.end[0],
                "ends_at": leaf.end[1],
            }
            for leaf, weight in self._weights.items()
        ]
        return {"weights": weights, "names": list(self._optimizer_names.items()), "parallel_stacks": self._parallel}


def _is_weight(leaf: Leaf) -> bool:
    is_lasting = leaf.reached > 0 and isinstance(leaf.tensor(), nn.Parameter)
    return is_lasting or any(trainer.number != MANUAL or leaf.reached > 2 for trainer in leaf.trainers)


def _network(weight: dict[str, Any]) -> str:
    return str(weight["module"].rpartition(".")[0] or weight["module"])


def _is_set(module: Any) -> bool:
    return is_loaded(module) or not module.training
