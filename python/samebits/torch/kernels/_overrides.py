"""Puts our kernels in the place of aten's, with aten's own to fall back on."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common.wrappers import _maybe_resize_out

from samebits._patches import Patches
from samebits.torch import _alerts
from samebits.torch._compiler import never_compiled

# PyTorch for ROCm says "CUDA" too, but cannot run our kernels.
DEVICE_KEYS = ("CPU", "CUDA") if torch.version.cuda else ("CPU",)


def is_refusal(error: Exception) -> bool:
    """Whether an override, by raising this, hands the call to the stock kernel. It has then written nothing.

    Stock either raises its own exception for the bad input, or serves the call by its deterministic path.
    """
    # Exact types: a bad index from an earlier GPU call is an IndexError too, and no refusal of this call.
    return type(error) in (ValueError, NotImplementedError, IndexError, TypeError, OverflowError, BufferError)


def require(condition: object) -> None:
    if not condition:
        raise NotImplementedError


def call_stock(stock: Any, refusal: Exception | None, keys: object, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock.call_boxed(keys, *args, **kwargs)
    except RuntimeError as error:
        # Some kernels raise their alert before they look at their arguments, and so hide what is wrong.
        if type(refusal) is ValueError and _alerts.is_alert(error):
            raise RuntimeError(*refusal.args) from None
        _alerts.reword(error)
        raise


def with_fallback(ours: Callable[..., Any], stock: Any) -> Callable[..., Any]:
    @never_compiled
    def kernel(keys: object, *args: Any, **kwargs: Any) -> Any:
        try:
            with torch._C.DisableTorchFunction():
                return ours(*args, **kwargs)
        except Exception as error:
            if not is_refusal(error):
                raise
            refusal = error.with_traceback(None)  # which would keep the tensors alive
        return call_stock(stock, refusal, keys, *args, **kwargs)

    return kernel


class Racy:
    """A GPU kernel of torchvision's. Its alert, if raised in Python, was let through for the sake of ours."""

    def __init__(self, name: str, stock: Any) -> None:
        self._name, self._stock = name, stock

    def call_boxed(self, keys: object, grad: torch.Tensor, *args: Any) -> Any:
        result = self._stock.call_boxed(keys, grad, *args)  # first, so that it names a bad argument
        if grad.numel():
            torch._prims_common.alert_not_deterministic(self._name)
        return result


class Overrides:
    def __init__(self, patches: Patches, namespace: str = "aten", kind: str = "IMPL") -> None:
        self.patches = patches
        self._namespace = namespace
        self._library = torch.library.Library(namespace, kind)
        patches.on_undo(self._library._destroy)

    def define(self, schema: str) -> None:
        self._library.define(schema)

    def add(self, name: str, ours: Callable[..., Any]) -> None:
        for key in DEVICE_KEYS:
            stock = torch.library.get_kernel(f"{self._namespace}::{name}", key)
            self.register(name, key, with_fallback(ours, stock))

    def add_after_import(self, package: str, kernels: dict[str, Callable[..., Any]]) -> None:
        """Ops in a package's own namespace, such as torchvision's. Its build may lack some, or a device."""

        def install(_: object) -> None:
            theirs = Overrides(self.patches, package)
            for name, ours in kernels.items():
                for key in DEVICE_KEYS if hasattr(getattr(torch.ops, package), name) else ():
                    if torch._C._dispatch_has_kernel_for_dispatch_key(f"{package}::{name}", key):
                        stock = torch.library.get_kernel(f"{package}::{name}", key)
                        fallback = Racy(name, stock) if key == "CUDA" else stock
                        theirs.register(name, key, with_fallback(ours, fallback))

        self.patches.after_import(package, install)

    def register(self, name: str, key: str, kernel: Callable[..., Any]) -> None:
        """`kernel` gets the dispatch keys, and then the op's arguments."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            self._library.impl(name, kernel, key, with_keyset=True, allow_override=True)

    def add_out(self, name: str, functional: Callable[..., torch.Tensor], out_name: str = "out") -> None:
        """An `out=` form, as the functional form and a copy."""

        def ours(*args: Any, **kwargs: Any) -> torch.Tensor:
            out: torch.Tensor = kwargs.pop(out_name)
            require(out.dtype == args[0].dtype and out.device == args[0].device)
            require(out is args[0] or not any(shares_memory(out, argument) for argument in args))
            result = functional(*args, **kwargs)
            _maybe_resize_out(out, result.shape)
            return out.copy_(result)

        self.add(name, ours)


def shares_memory(out: torch.Tensor, argument: object) -> bool:
    native: Any = torch._C
    return isinstance(argument, torch.Tensor) and native._is_alias_of(out, argument)
