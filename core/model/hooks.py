"""Puts our hooks on a network for the length of a call, and finds the ones that are not ours."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from torch import nn
from torch.nn.modules import module as torch_modules

from thinkin.core.support.swapping import surely

_Result = TypeVar("_Result")
Hooks = Iterable[tuple[nn.Module, Callable[..., Any]]]
"""Each is called with the module, its arguments, its keywords and, after it, its output."""

_GLOBAL_HOOKS = torch_modules._global_forward_hooks, torch_modules._global_forward_pre_hooks
_LIBRARIES = (
    "torch",
    "transformers",
    "transformers_modules",
    "kernels",
    "accelerate",
    "bitsandbytes",
    "peft",
    "thinkin",
)


def with_hooks(work: Callable[[], _Result], *, before: Hooks = (), after: Hooks = ()) -> _Result:
    """No hook outlives the call, wherever an interrupt lands."""
    pre_hooks, hooks = ([(m, partial(hook)) for m, hook in given] for given in (before, after))

    def attach_and_work() -> _Result:
        for module, hook in pre_hooks:
            module.register_forward_pre_hook(hook, with_kwargs=True)
        for module, hook in hooks:
            module.register_forward_hook(hook, with_kwargs=True)
        return work()

    def detach() -> None:
        # Not by their handles, which an interrupt can lose before they are kept.
        for module, hook in pre_hooks:
            _remove(hook, module._forward_pre_hooks, module._forward_pre_hooks_with_kwargs)
        for module, hook in hooks:
            _remove(hook, module._forward_hooks, module._forward_hooks_with_kwargs)

    return surely(attach_and_work, detach)


def _remove(hook: object, table: dict[int, Any], flags: dict[int, bool]) -> None:
    for key in [key for key, present in table.items() if present is hook]:
        flags.pop(key, None)
        del table[key]


def without_hooks(network: nn.Module, work: Callable[[], _Result]) -> _Result:
    """For our own trial runs, which a user's hooks should neither see nor change."""
    tables = [*_GLOBAL_HOOKS, *(table for m in network.modules() for table in _tables(m))]
    kept = [(table, dict(table)) for table in tables if table]

    def clear_and_work() -> _Result:
        for table, _ in kept:
            table.clear()
        return work()

    return surely(clear_and_work, lambda: [table.update(hooks) for table, hooks in kept])


def _tables(module: nn.Module) -> tuple[dict[int, Any], ...]:
    return module._forward_hooks, module._forward_pre_hooks


def has_global_hooks() -> bool:
    return any(_GLOBAL_HOOKS)


def hooked_modules(network: nn.Module) -> set[nn.Module]:
    """Those that run a user's code: a hook, a replaced `forward`, or a class of their own."""

    def is_hooked(module: nn.Module) -> bool:
        homes = type(module).__module__, _home(module.forward)
        hooks = (hook for table in _tables(module) for hook in table.values())
        # transformers leaves hooks of its own behind once it has been asked for hidden states.
        return not all(home.partition(".")[0] in _LIBRARIES for home in homes) or not all(
            _home(hook).startswith("transformers.") for hook in hooks
        )

    return {module for module in network.modules() if has_global_hooks() or is_hooked(module)}


def _home(function: Any) -> str:
    """The module that a function was written in. `functools.wraps` falsifies `__module__`."""
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__globals__", {}).get("__name__"))
