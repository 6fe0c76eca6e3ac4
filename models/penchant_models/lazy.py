"""Lets a package export names without importing their modules until they are used, so that servers stay light."""

import ast
import inspect
import sys
from importlib import import_module
from types import ModuleType


class _Package(ModuleType):
    __all__: list[str]

    def __getattr__(self, name: str) -> object:
        if name in self.__all__:
            for node in ast.walk(ast.parse(inspect.getsource(self))):
                if isinstance(node, ast.ImportFrom) and node.module and name in (each.name for each in node.names):
                    vars(self)[name] = getattr(import_module(node.module), name)
                    return vars(self)[name]
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the module `fit` would otherwise hide the function `fit`.
        if not (name in self.__all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.__all__]


def export_lazily(package: str) -> None:
    """Exports the package's `__all__`, from the modules that its imports under `TYPE_CHECKING` name."""
    sys.modules[package].__class__ = _Package
