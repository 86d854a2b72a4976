"""Calling someone else's graph layer or network with what its `forward` asks for, and dropping nothing."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nonlinlab.linalg.segments import Membership, Segments, graph_index
from nonlinlab.linalg.tracing import is_traced

_REMEDIES = {
    "edge_weight": " Choose a model that uses edge weights, or leave them out with data.ignore=[weight].",
    "edge_attr": " Choose a model that uses edge features, or leave them out with data.ignore.",
}


class Caller:
    """Calls `forward(x, edge_index, ...)` with the inputs that it names, or `forward(data)` with a PyG `Batch`.

    `batch` is a vector, unless the parameter's annotation allows `Segments`.
    """

    def __init__(self, module: nn.Module) -> None:
        parameters = inspect.signature(module.forward).parameters
        named = [name for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [name for name in named if parameters[name].default is inspect.Parameter.empty]
        self.takes_data = len(required) == 1 and required != ["x"] and "edge_index" not in named
        self.takes_anything = self.takes_data or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self.named = set() if self.takes_data else set(named) - _unsupported(module)
        # The edges come second, whatever their name.
        renamed = "edge_index" not in named and len(required) > 1 and required[1] != "batch"
        self.edges = required[1] if renamed else "edge_index"
        annotation = str(parameters["batch"].annotation) if "batch" in self.named else ""
        self.takes_segments = "Segments" in annotation or "Membership" in annotation
        self.weights_are_features = "edge_attr" in self.named and 1 in _edge_dims(module)
        self.seen_read: set[str] = set()

    def __call__(self, module: nn.Module, x: Tensor, edge_index: Tensor, batch: Membership, **inputs: Any) -> Any:
        inputs = {name: value for name, value in inputs.items() if value is not None}
        if "edge_weight" in inputs:
            inputs["edge_weight"] = inputs["edge_weight"].to(x.dtype)
            if self.weights_are_features and "edge_weight" not in self.named and "edge_attr" not in inputs:
                inputs["edge_attr"] = inputs.pop("edge_weight")[:, None]
        unnamed = {name: value for name, value in inputs.items() if name not in self.named}
        if unnamed and not self.takes_anything:
            raise _dropped(module, next(iter(unnamed)), "does not use")
        if self.takes_data:
            call = partial(module, _pyg_batch(x, edge_index, batch, inputs))
        else:
            call = partial(module, x, **self._structure(x, edge_index, batch) | inputs)
        return self._watched(module, call, unnamed) if unnamed and not is_traced() else call()

    def _structure(self, x: Tensor, edge_index: Tensor, batch: Membership) -> dict[str, Any]:
        offered: dict[str, Any] = {self.edges: edge_index, "edge_weight": None}
        if "batch" in self.named or self.takes_anything:
            offered["batch"] = batch if self.takes_segments else _vector(x, batch)
        if "batch_size" in self.named and isinstance(batch, Segments):  # PyG's norms would wait to count the graphs
            offered["batch_size"] = batch.num_graphs
        return {name: value for name, value in offered.items() if name in self.named or self.takes_anything}

    def _watched(self, module: nn.Module, call: Callable[[], Any], unnamed: dict[str, Any]) -> Any:
        """A signature cannot tell whether `data` or `**kwargs` is read, so the first call with each input does."""
        tensors = {name: value for name, value in unnamed.items() if isinstance(value, Tensor) and value.numel()}
        doubted = {name: tensor for name, tensor in tensors.items() if name not in self.seen_read}
        if not doubted:
            return call()
        with _Reads() as reads:
            output = call()
        for name, tensor in doubted.items():
            if id(tensor) not in reads.ids:
                raise _dropped(module, name, "never reads")
            self.seen_read.add(name)
        return output


class _Reads(TorchFunctionMode):
    """Notes the identity of each argument of a torch function. Asking for an attribute, as `shape`, is no reading."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(function, "__name__", "") != "__get__":
            for value in (*args, *kwargs.values()):
                self.ids.update(map(id, value if isinstance(value, list | tuple) else [value]))
        return function(*args, **kwargs)


def _unsupported(module: nn.Module) -> set[str]:
    """What PyG's own modules name in their signatures, but would ignore."""
    names = {name for name in ("edge_weight", "edge_attr") if not getattr(module, f"supports_{name}", True)}
    if type(module).__module__.startswith("torch_geometric.") and _edge_dims(module) == {None}:
        names.add("edge_attr")
    return names


def _edge_dims(module: nn.Module) -> set[Any]:
    return {part.edge_dim for part in module.modules() if hasattr(part, "edge_dim")}


def _dropped(module: nn.Module, name: str, how: str) -> ValueError:
    return ValueError(f"{type(module).__name__} {how} {name}, which would be dropped.{_REMEDIES.get(name, '')}")


def _vector(x: Tensor, batch: Membership) -> Tensor:
    return batch if isinstance(batch, Tensor) else graph_index(x, batch)[0]


def _pyg_batch(x: Tensor, edge_index: Tensor, batch: Membership, inputs: dict[str, Any]) -> Any:
    try:
        from torch_geometric.data import Batch
    except ImportError:
        raise ValueError("forward(data) needs torch-geometric; name the parameters x and edge_index instead") from None
    ptr = batch.ptr if isinstance(batch, Segments) else None
    return Batch(x=x, edge_index=edge_index, batch=_vector(x, batch), ptr=ptr, **inputs)
