"""Users' own classes, which settings name as "package.module:Class"."""

import ast
import inspect
import re
import sys
import textwrap
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from vidmt.errors import VidmtError, unknown
from vidmt.records import short_hash

Base = TypeVar("Base")
CLASS_NAME = re.compile(r"(\w+(?:\.\w+)*):(\w+)")


def import_class(name: str, base: type[Base]) -> type[Base]:
    """An error inside the user's module keeps its traceback, since it is theirs to debug."""
    if not (match := CLASS_NAME.fullmatch(name)):
        raise VidmtError(f"'{name}' is not of the form package.module:Class")
    module_name, class_name = match.groups()
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise VidmtError(
            f"{name}: Python finds no module '{error.name}'; install its package with "
            "`pip install --editable`, or add its folder to PYTHONPATH"
        ) from None
    if not hasattr(module, class_name):
        raise unknown(f"class of {module_name}", class_name, dir(module))
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise VidmtError(f"{name} is not a subclass of vidmt.{base.__name__}")
    return found


def comes_from(name: str, folder: Path) -> bool:
    """Whether importing the class would run code from inside a folder. This imports nothing."""
    package = re.split("[.:]", name)[0]
    spec = find_spec(package) if package.isidentifier() and package != "__main__" else None
    places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
    return any(Path(place).resolve().is_relative_to(folder.resolve()) for place in places if place)


def source_digest(model: type) -> str:
    """A digest of the class's module, and of those of the same package that it imports.

    Comments and layout do not count.
    """
    package = model.__module__.partition(".")[0]
    sources: dict[str, str] = {}

    def visit(module: ModuleType | None) -> None:
        if module is None or module.__name__.partition(".")[0] != package:
            return
        if module.__name__ not in sources:
            tree = ast.parse(_source(module, model))
            sources[module.__name__] = ast.unparse(tree)
            for name in _imported_names(tree, module):
                visit(sys.modules.get(name))

    visit(sys.modules[model.__module__])
    return short_hash(sources)


def _source(module: ModuleType, model: type) -> str:
    file = getattr(module, "__file__", None)
    if file and file.endswith(".py"):
        return Path(file).read_text(encoding="utf-8-sig")
    # A notebook has no file, but it keeps the source of each function.
    methods = [each for each in vars(model).values() if inspect.isfunction(each)]
    try:
        return "\n".join(textwrap.dedent(inspect.getsource(each)) for each in methods)
    except OSError:
        raise VidmtError(
            f"the source of {model.__name__} cannot be read; put it in a file"
        ) from None


def _imported_names(tree: ast.Module, module: ModuleType) -> list[str]:
    names = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names
