"""Short digests that tell settings, weights and code apart."""

import ast
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

# A method's own code. The rest of partlab changes with every release, and would leave no run to reuse.
_METHOD_PACKAGES = ("partlab.nets.", "partlab.losses.")
_FRAMEWORKS = ("torch.", "lightning.", "torchmetrics.")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(*values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def weights_digest(weights: Mapping[str, Tensor]) -> str:
    content = sha256()
    for name in sorted(weights):
        content.update(name.encode())
        content.update(weights[name].detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return content.hexdigest()[:16]


def _source_file(module: ModuleType | None) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    return path if path.suffix == ".py" and path.is_file() else None


@cache
def _syntax_digest(source: bytes) -> str:
    """Comments, docstrings and layout change nothing that is trained."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return digest(ast.unparse(tree))


@cache
def _imported_names(source: bytes) -> list[str]:
    imports = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom))
    return [alias.asname or alias.name.partition(".")[0] for node in imports for alias in node.names]


def _imported(module: ModuleType, source: bytes) -> list[ModuleType]:
    """The homes of what a module's source imports. Its other globals depend on what has run so far."""
    values = (vars(module).get(name) for name in _imported_names(source))
    homes = (v if inspect.ismodule(v) else sys.modules.get(getattr(v, "__module__", None) or "") for v in values)
    return [home for home in homes if home is not None]


def _is_method_code(module: ModuleType, own_packages: set[str]) -> bool:
    package = module.__name__.partition(".")[0]
    if package == "partlab":
        return module.__name__.startswith(_METHOD_PACKAGES)
    return package in own_packages or not str(module.__file__).startswith(_INSTALLED)


def code_digest(classes: Iterable[type]) -> str:
    """Changes with the modules that define the classes, and with the method code that those import."""
    names = {kind.__module__ for kind in classes if not kind.__module__.startswith(_FRAMEWORKS)}
    own_packages = {name.partition(".")[0] for name in names}
    pending = [sys.modules.get(name) for name in names]
    found: dict[str, str] = {}
    while pending:
        module = pending.pop()
        if module is None or module.__name__ in found or not (path := _source_file(module)):
            continue
        source = path.read_bytes()
        found[module.__name__] = _syntax_digest(source)
        pending += [
            home for home in _imported(module, source) if _source_file(home) and _is_method_code(home, own_packages)
        ]
    return digest(found)
