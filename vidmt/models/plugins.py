"""Users' own classes, which settings name as "package.module:Class"."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from typing import TypeVar

from vidmt.errors import VidmtError, unknown
from vidmt.records import short_hash

Base = TypeVar("Base")
# timm's "hf_hub:NAME" and "timm:NAME", and our "imported:NAME", are not classes.
CLASS_NAME = re.compile(r"(?!(?:hf_hub|timm|imported):)\w+(\.\w+)*:\w+")


def is_plugin(name: str) -> bool:
    return bool(CLASS_NAME.fullmatch(name))


def import_class(name: str, base: type[Base]) -> type[Base]:
    """An error inside the user's module keeps its traceback, since it is theirs to debug."""
    module_name, _, class_name = name.partition(":")
    _require_module(name)
    module = import_module(module_name)
    if not hasattr(module, class_name):
        raise unknown(f"class of {module_name}", class_name, dir(module))
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise VidmtError(f"{name} is not a subclass of vidmt.{base.__name__}")
    return found


def refuse_if_inside(name: str, run: Path) -> None:
    """A run may come from anyone, so importing its model must run no code from its folder."""
    spec = _find(re.split("[.:]", name)[0]) if is_plugin(name) else None
    places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
    if any(Path(place).resolve().is_relative_to(run.resolve()) for place in places if place):
        raise VidmtError(f"{name} lies inside {run}; a run may not bring its own code")


def source_digest(name: str) -> str:
    """A digest of the class's module, and of those that it imports from the same package.

    Comments and layout do not count. Nothing is imported, so this needs no torch.
    """
    module_name, _, class_name = name.partition(":")
    return _source_digest(name, getattr(sys.modules.get(module_name), class_name, None))


@cache
def _source_digest(name: str, loaded: type | None) -> str:
    """Cached for a loaded class, whose behaviour a later edit of its file does not change."""
    module_name = name.partition(":")[0]
    _require_module(name)
    if module_name == "__main__":
        return short_hash(_methods(name, loaded))
    package, waiting = module_name.partition(".")[0], [module_name]
    sources: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        spec = _find(module) if module.partition(".")[0] == package else None
        if module not in sources and spec and (spec.origin or "").endswith(".py"):
            tree = ast.parse(decode_source(Path(spec.origin or "").read_bytes()), spec.origin or "")
            sources[module] = ast.unparse(tree)
            waiting += _imported_names(tree, spec)
    return short_hash(sources)


def _methods(name: str, loaded: type | None) -> list[str]:
    """A script or a notebook holds much else, so only the methods of its classes count."""
    classes = [each for each in getattr(loaded, "__mro__", ()) if each.__module__ == "__main__"]
    methods = [each for own in classes for each in vars(own).values() if inspect.isfunction(each)]
    try:
        return [ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(m)))) for m in methods]
    except OSError:
        raise VidmtError(f"the source of {name} cannot be read; put it in a file") from None


def _imported_names(tree: ast.Module, spec: ModuleSpec) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def _require_module(name: str) -> None:
    module = name.partition(":")[0]
    if module != "__main__" and not _find(module):
        raise VidmtError(
            f"{name}: Python finds no module '{module}'; install its package with "
            "`pip install --editable`, or add its folder to PYTHONPATH"
        )


def _find(module: str) -> ModuleSpec | None:
    """`find_spec` would import the packages above a module."""
    parent, dot, _ = module.rpartition(".")
    if not dot:
        return None if module == "__main__" else find_spec(module)
    above = _find(parent)
    folders = above.submodule_search_locations if above else None
    return PathFinder.find_spec(module, list(folders)) if folders else None
