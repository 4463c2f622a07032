"""The libraries under test, each behind the same few calls."""

import contextlib
import functools
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tenferro_array_api

from .case import Case

OURS = "tenferro"
JAX_JIT, TORCH_COMPILE = COMPILERS = "jax.jit", "torch.compile"


@dataclass(frozen=True)
class Library:
    name: str
    xp: Any
    put: Callable[[np.ndarray], Any]  # a copy that the library owns
    wait: Callable[[tuple], Any]  # until these arrays are computed
    get: Callable[[Any], np.ndarray] = np.asarray
    compile: Callable[[Callable], Callable] = lambda function: function
    scope: Callable[[], Any] = contextlib.nullcontext  # in which its device is the default one
    # From a loss to a function that gives its value and then its gradient in each argument.
    differentiate: Callable[[Callable], Callable] | None = None

    def runs(self, case: Case) -> bool:
        if case.is_loss and self.differentiate is None:
            return False
        is_listed = not case.only or self.name in case.only or self.name.startswith(OURS)
        return is_listed and (case.jittable or self.name not in COMPILERS)

    def prepared(self, case: Case) -> Callable:
        function = functools.partial(case.function, self.xp)
        return self.compile(self.differentiate(function) if case.is_loss else function)


def _like_jax(value_and_grad: Callable) -> Callable[[Callable], Callable]:
    def differentiate(loss: Callable) -> Callable:
        both = value_and_grad(lambda arrays: loss(*arrays))

        def call(*arrays: Any) -> tuple:
            value, gradients = both(arrays)
            return value, *gradients

        return call

    return differentiate


def ours(device: str, name: str = OURS) -> Library:
    xp = tenferro_array_api
    put = functools.partial(xp.asarray, device=device, copy=True)
    scope, differentiate = functools.partial(xp.session, device), _like_jax(xp.value_and_grad)
    return Library(
        name, xp, put, lambda r: xp.synchronize(*r), scope=scope, differentiate=differentiate
    )


def ours_on_shared_memory() -> Library:
    """As when a program wraps NumPy arrays that it goes on using."""
    share = functools.partial(tenferro_array_api.asarray, device="cpu")
    return replace(ours("cpu", f"{OURS} shared"), put=share)


def _numpy(on_gpu: bool) -> list[Library]:
    return [] if on_gpu else [Library("numpy", np, np.array, lambda _: None)]


def _cupy(on_gpu: bool) -> list[Library]:
    if not on_gpu:
        return []
    import cupy
    from array_api_compat import cupy as xp

    return [
        Library(
            "cupy", xp, cupy.array, lambda _: cupy.cuda.runtime.deviceSynchronize(), cupy.asnumpy
        )
    ]


def _torch(on_gpu: bool) -> list[Library]:
    import torch
    from array_api_compat import torch as xp

    def put(a: np.ndarray) -> Any:
        return torch.tensor(a, device="cuda" if on_gpu else "cpu")

    def wait(_: tuple) -> None:
        if on_gpu:
            torch.cuda.synchronize()

    def get(x: Any) -> np.ndarray:
        return x.cpu().resolve_conj().numpy()

    def value_and_gradients(loss: Callable, *arrays: Any) -> tuple:
        value = loss(*[x.requires_grad_() for x in arrays])
        return value.detach(), *torch.autograd.grad(value, arrays)

    def differentiate(loss: Callable) -> Callable:
        return functools.partial(value_and_gradients, loss)

    def compile(function: Callable) -> Callable:
        torch.compiler.reset()  # or it would give up on a function after a few shapes
        return torch.compile(function, dynamic=False)

    eager = Library("torch", xp, put, wait, get, differentiate=differentiate)
    return [eager, replace(eager, name=TORCH_COMPILE, compile=compile, differentiate=None)]


def _jax(on_gpu: bool) -> list[Library]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    device = jax.devices("gpu" if on_gpu else "cpu")[0]
    common = jax.numpy, lambda a: jax.device_put(np.array(a), device), jax.block_until_ready
    eager = Library("jax", *common, differentiate=_like_jax(jax.value_and_grad))
    return [eager, replace(eager, name=JAX_JIT, compile=jax.jit)]


def peers(device: str, wanted: list[str] | None = None) -> list[Library]:
    """Those that are installed. Beside either GPU engine they run on CUDA."""
    makers = {"numpy": _numpy, "cupy": _cupy, "torch": _torch, "jax": _jax}
    present = [name for name in makers if importlib.util.find_spec(name)]
    chosen = [name for name in present if wanted is None or name in wanted]
    return [library for name in chosen for library in makers[name](device != "cpu")]
