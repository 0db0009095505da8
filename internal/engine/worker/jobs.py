"""The jobs that Go can ask for, by name."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

Job = TypeVar("Job", bound=Callable[..., Any])

REGISTERED: dict[str, Callable[..., Any]] = {}


def job(function: Job) -> Job:
    """Offers a function under its own name. It takes the table, then Go's arguments as keywords."""
    if function.__name__ in REGISTERED:
        raise ValueError(f"two jobs are named {function.__name__}")
    REGISTERED[function.__name__] = function
    return function


def load() -> None:
    """Imports every module of the worker, so that a new one needs no mention anywhere."""
    package = importlib.import_module(__package__)
    for module in pkgutil.iter_modules(package.__path__):
        if module.name != "__main__":
            importlib.import_module(f"{__package__}.{module.name}")
