"""Where a module comes from: a library has a version, and the user's own code has its text."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *(*site.getsitepackages(), site.getusersitepackages(), str(_PACKAGE)),
    )
]
_distributions = cache(metadata.packages_distributions)


def is_own(module: str | None) -> bool:
    """Whether a loaded module is the user's: a script, a notebook, or a file not installed."""
    return module == "__main__" or _is_own(getattr(sys.modules.get(module or ""), "__file__", None))


def provenance(
    modules: Collection[str], imports: Iterable[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Digests of the own files among these loaded modules, and the versions of the libraries.

    Both take in `imports`, and whatever the own files import, even inside a function.
    """
    own = {name for name in modules if is_own(name)}
    loaded = {_top(name) for name in modules if name not in own} - sys.stdlib_module_names
    files: dict[str, str] = {}
    imported: set[str] = set()
    waiting, seen = [*own, *imports], {"__main__"}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if (spec := _find(name)) is None or not spec.has_location:
            continue
        if not _is_own(spec.origin):
            imported.add(_top(name))
            continue
        with suppress(OSError):
            source = Path(str(spec.origin)).read_bytes()
            files[name] = hashlib.sha256(source).hexdigest()
            waiting += [spec.parent or name, *_imports(source, spec.parent)]
    versions = {f"import {name}": _installed_version(name) for name in imported}
    return files, versions | {name: _loaded_version(name) for name in loaded}


@cache
def runner_digest() -> str:
    """Of this package's code, which can change while its version does not."""
    sources = (file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


@cache
def _is_own(file: str | None) -> bool:
    if file is None:
        return False
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _LIBRARY_FOLDERS))


def _top(module: str) -> str:
    return module.partition(".")[0]


def _find(name: str) -> ModuleSpec | None:
    """Without importing anything, which `find_spec` does for a dotted name."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec
    parent = name.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent:
            return util.find_spec(name)
        if (above := _find(parent)) and above.submodule_search_locations:
            return PathFinder.find_spec(name, list(above.submodule_search_locations))
    return None


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Every name in an import statement that may be a module."""
    with suppress(SyntaxError, ValueError, ImportError):  # a compiled extension has no text
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                home = util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (home, *(f"{home}.{alias.name}" for alias in node.names))


def _loaded_version(package: str) -> str:
    version = vars(sys.modules[package]).get("__version__") if package in sys.modules else None
    return str(version or _installed_version(package))


def _installed_version(package: str) -> str:
    if package in sys.stdlib_module_names or package == _PACKAGE.name:
        return ""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return " ".join(sorted(map(metadata.version, _distributions().get(package, ()))))
