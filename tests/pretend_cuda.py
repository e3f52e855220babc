"""A GPU that is not there. Everything is computed on the CPU, but memory is marked as being on one device or the other,
and calls that CUDA would refuse for mixing them raise. No kernel, stream or graph is imitated."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
DESCRIPTIONS = {Tensor.device.__get__: GPU, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
# These take their other arguments from either device, and stay where the first is.
LENIENT = {"copy_", "expand_as", "view_as", "__getitem__", "__setitem__", "_has_compatible_shallow_copy_type"}


class PlacementError(RuntimeError):
    pass


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_gpu = _names_gpu(device)


def _names_gpu(device):
    return torch.device(device).type == "cuda"


def _is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _moved(tensor, to_gpu):
    if _is_on_gpu(tensor) != to_gpu:
        tensor = tensor.clone()
        tensor.untyped_storage().on_gpu = to_gpu
    return tensor


def _to(tensor, *args, **kwargs):
    given = [*args, *kwargs.values()]
    if others := _tensors(given):
        return _moved(tensor.to(others[0].dtype), _is_on_gpu(others[0]))
    devices = [value for value in given if isinstance(value, str | torch.device)]
    dtype = next((value for value in given if isinstance(value, torch.dtype)), tensor.dtype)
    return _moved(tensor.to(dtype, copy=kwargs.get("copy", False)), any(map(_names_gpu, devices or [_place(tensor)])))


def _place(tensor):
    return GPU if _is_on_gpu(tensor) else "cpu"


MOVES = {
    "to": _to,
    "type_as": _to,
    "cpu": lambda tensor: _moved(tensor, False),
    "cuda": lambda tensor, *_: _moved(tensor, True),
    "pin_memory": lambda tensor, *_: tensor,
}


class PretendCuda(TorchFunctionMode):
    """``calls`` counts those that gave a result on the GPU."""

    calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        tensors = _tensors(args, kwargs)
        on_gpu = any(map(_is_on_gpu, tensors))
        if name in MOVES:
            return MOVES[name](*args, **kwargs)
        if on_gpu and function in DESCRIPTIONS:
            return DESCRIPTIONS[function]
        if on_gpu and name in ("numpy", "__array__"):
            raise PlacementError("NumPy was handed a tensor on the GPU")
        if name in LENIENT or name == "__set__":
            on_gpu = _is_on_gpu(args[0])
            if name.endswith("item__") and not on_gpu and any(map(_is_on_gpu, _tensors(args[1]))):
                raise PlacementError("a tensor on the CPU was indexed from the GPU")
        elif on_gpu and any(tensor.ndim and not _is_on_gpu(tensor) for tensor in tensors):
            raise PlacementError(f"{name} was given tensors on two devices")
        if named := kwargs.get("device") is not None:
            on_gpu = _names_gpu(kwargs["device"])
            kwargs["device"] = "cpu" if on_gpu else kwargs["device"]
        if (generator := kwargs.get("generator")) and getattr(generator, "on_gpu", False) != on_gpu:
            raise PlacementError(f"{name} was given the other device's generator")
        result = function(*args, **kwargs)
        if named and isinstance(result, Tensor):
            result = _moved(result, on_gpu)
        for tensor in _tensors(result) * on_gpu:
            tensor.untyped_storage().on_gpu = True
            self.calls += 1
        return result


def pretend(monkeypatch):
    """Make torch and Lightning find one GPU. Its tensors exist inside the mode that this returns."""
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "a pretend GPU",
        "get_device_capability": (7, 0),
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "get_rng_state_all": [],
        **dict.fromkeys(("set_device", "synchronize", "empty_cache", "manual_seed_all", "set_rng_state_all")),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch.cuda, "manual_seed", torch.default_generator.manual_seed)
    # A CUDA build of torch would ask the driver whether a graph is being recorded.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: None)
    monkeypatch.setattr(torch, "Generator", Generator)
    return PretendCuda()
