"""A second device for machines with no GPU. It holds real values, and follows CUDA's rules of placement.

Importing this module changes torch for the whole process, so import it only in a subprocess.

    with stand_in.counting() as counts:
        model.to(stand_in.DEVICE)(x.to(stand_in.DEVICE))
    assert not counts.synchronisations

`Trainer(**stand_in.trainer_options())` trains on it. It draws random numbers from the CPU's generator, and its
tensors are saved as CPU tensors.
"""

import re
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
_setup_privateuseone_for_python_backend(NAME)
DEVICE = torch.device(NAME, 0)
aten, Key = torch.ops.aten, torch._C.DispatchKey

_TORCH = Path(torch.__file__).parent
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# Besides those whose tags say that they read values. The solvers check for failure on the host.
_WAITING = {"_linalg_check_errors", "_linalg_eigh", "_linalg_svd", "linalg_eig"}
_ATOMIC_SUMS = {"scatter_add", "index_add", "scatter_reduce", "index_reduce", "put", "cumsum", "bincount", "histc"}


@dataclass
class Counts:
    """Each is counted by source line, as "nonlinlab/nn/x.py:12", but `operations` by name."""

    synchronisations: Counter = field(default_factory=Counter)  # blocking copies either way count too
    uploads: Counter = field(default_factory=Counter)
    uploaded_bytes: Counter = field(default_factory=Counter)
    nondeterministic: Counter = field(default_factory=Counter)
    operations: Counter = field(default_factory=Counter)


_open_counts = []


@contextmanager
def counting():
    counts = Counts()
    _open_counts.append(counts)
    try:
        yield counts
    finally:
        _open_counts[:] = [other for other in _open_counts if other is not counts]


def _count(kind, amount=1, key=None):
    for counts in _open_counts:
        getattr(counts, kind)[key or _source_line()] += amount


def _source_line():
    """The innermost line outside torch. In a backward pass, the gradient's name follows."""
    file, line = next(
        (Path(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if not frame.f_code.co_filename.startswith((f"{_TORCH}/", __file__))
    )
    root = next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)
    node = torch._C._current_autograd_node()
    return f"{file.relative_to(root).as_posix()}:{line}" + (f" in {node.name()}" if node else "")


class StandInTensor(torch.Tensor):
    """A CPU tensor, `host`, that reports the stand-in device."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        with torch.inference_mode(host.is_inference()):  # a view must be of its base's kind
            tensor = cls._make_wrapper_subclass(
                cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=DEVICE
            )
        torch._C._set_conj(tensor, host.is_conj())
        torch._C._set_neg(tensor, host.is_neg())
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"StandInTensor({self.host})"

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def tolist(self):
        return self.cpu().tolist()

    # With these two, `Module.to` keeps a parameter's identity, as it does on CUDA.
    def __tensor_flatten__(self):
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return StandInTensor(parts["host"])

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operator.namespace != "aten":  # a custom operator must see the device, to choose its backend
            return operator._op_dk(Key.CompositeExplicitAutograd, *args, **kwargs)
        # Inference mode leaves composite operations whole, and their parts may wait or copy.
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), Key.CompositeImplicitAutograd):
            return operator._op_dk(Key.CompositeImplicitAutograd, *args, **kwargs)
        return _run(operator, *args, **kwargs)


def _run(operator, *args, **kwargs):
    name = operator.overloadpacket.__name__
    tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
    stays = (kwargs.get("device") or DEVICE).type == NAME
    _count("operations", key=name)
    if name == "copy_":
        _count_copy(args[1], args[0].device, non_blocking=any(args[2:]))
    elif name == "_to_copy":
        _count_copy(args[0], kwargs.get("device") or DEVICE, kwargs.get("non_blocking"))
    else:
        _check_placement(operator, name, args, kwargs, tensors)
    if _waits(operator, name, args, kwargs):
        _count("synchronisations")
    if _varies(name, args, tensors):
        _count("nondeterministic")

    output = operator(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
    if torch.Tag.inplace_view in operator.tags:
        return return_and_correct_aliasing(operator, args, kwargs, args[0])
    written = {id(_on_host(tensor)): tensor for tensor in tensors} if operator._schema.is_mutable else {}

    def placed(host):
        if id(host) in written:
            return written[id(host)]
        return StandInTensor(host) if stays else host

    return tree_map_only(torch.Tensor, placed, output)


def _on_host(value):
    if isinstance(value, StandInTensor):
        return value.host
    return torch.device("cpu") if isinstance(value, torch.device) else value


def _count_copy(source, device, non_blocking):
    if source.device.type == device.type:
        return
    if not non_blocking:
        _count("synchronisations")
    if source.is_cpu:
        _count("uploads")
        _count("uploaded_bytes", source.nbytes)


def _check_placement(operator, name, args, kwargs, tensors):
    """CUDA lets an operation read CPU scalars, and uploads CPU indices."""
    indices = [index for index in args[1] if index is not None] if name in _INDEXING else []
    for tensor in (tensor for tensor in tensors if tensor.is_cpu):
        if any(tensor is index for index in indices):
            _count_copy(tensor, DEVICE, non_blocking=False)
        elif tensor.ndim or (operator._schema.is_mutable and tensor is args[0]):
            raise RuntimeError(f"Expected all tensors to be on the same device: {operator} at {_source_line()}")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"Expected a generator on the same device: {operator} at {_source_line()}")


def _waits(operator, name, args, kwargs):
    if name in _INDEXING:  # a mask must be counted first
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    return name in _WAITING or bool(
        {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operator.tags}
    )


def _varies(name, args, tensors):
    """Atomic sums come in any order. That matters unless the terms are whole numbers, or only the extreme is kept."""
    if name.rstrip("_") not in _ATOMIC_SUMS or torch.are_deterministic_algorithms_enabled():
        return False
    if any(isinstance(arg, str) and arg in ("amax", "amin") for arg in args):
        return False
    terms = _on_host(tensors[-1])
    return terms.is_complex() or (terms.is_floating_point() and bool(terms.frac().any()))


def _copy_from(source, target, non_blocking=False):
    """How `torch.tensor(..., device=...)` uploads, going around `__torch_dispatch__`."""
    return _run(aten.copy_.default, target, source, non_blocking)


def _autocast(operator, policy, *args, **kwargs):
    def eligible(value):
        return isinstance(value, StandInTensor) and value.is_floating_point() and value.dtype != torch.float64

    widest = policy == "PROMOTE" and any(eligible(v) and v.dtype == torch.float32 for v in tree_leaves(args))
    dtype = torch.float32 if policy.startswith("FP32") or widest else torch.get_autocast_dtype(NAME)
    with torch.autocast(NAME, enabled=False):
        if not kwargs.get("dtype"):
            args = tree_map(lambda value: value.to(dtype) if eligible(value) else value, args)
        return operator(*args, **kwargs)


def _register_kernels():
    library, everything = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    # All other factories fill an `empty`.
    for factory in (
        *(aten.empty.memory_format, aten.empty_strided.default, aten.eye.default, aten.eye.m, aten.linspace.default),
        *(aten.arange.default, aten.arange.start, aten.arange.start_step, aten.randperm.default),
    ):
        library.impl(factory, partial(_run, factory), "PrivateUse1")
    library.impl(aten._copy_from.default, _copy_from, "PrivateUse1")
    library.impl(aten._pin_memory.default, lambda tensor, device=None: tensor.clone(), "CPU")

    # CUDA's rules for mixed precision are the lists in torch's own header.
    header = (_TORCH / "include/ATen/autocast_mode.h").read_text()
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        listed = re.search(rf"AT_FORALL_{policy}\(_\)(.*?)\n\n", header, re.DOTALL)[1]
        for name, overload in re.findall(r"_\((\w+)(?:, (\w+))?\)", listed):
            if operator := getattr(getattr(aten, name), overload or "default", None):
                library.impl(operator, partial(_autocast, operator, policy), "AutocastPrivateUse1")
    return library, everything


_LIBRARIES = _register_kernels()  # kernels last as long as their library
torch.standin.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
torch.standin.get_rng_state = lambda device=None: torch.get_rng_state()
torch.standin.set_rng_state = lambda state, device=None: torch.set_rng_state(state)
# On the device's own thread, a backward pass would have no source line.
torch.autograd.set_multithreading_enabled(False)


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        if device != DEVICE:
            raise ValueError(f"Device should be {DEVICE}, got {device} instead.")


class Strategy(SingleDeviceStrategy):
    def __init__(self):
        super().__init__(device=DEVICE)


def trainer_options():
    return {"accelerator": Accelerator(), "strategy": Strategy(), "devices": 1}
