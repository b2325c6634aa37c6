"""A digest of any object's content, equal in every process. A pickle's bytes are not."""

import copyreg
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cached_property, reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from runner.identity.sources import is_own

_ATOMS = {type(None), bool, int, float, complex, str, bytes}
# What Python notes in a class as it is used.
_CACHES = {"__slotnames__", "__annotations__", "__firstlineno__", "_abc_impl"}


class Digester:
    """Calling it gives a digest.

    Attributes
    ----------
    modules
        The homes of the code that it has met.
    imports
        What that code may import or reach as it runs. Some of these names are no modules.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.imports: set[str] = set()
        self._known: dict[int, tuple[str, Any]] = {}  # with the object, so that its id stays taken

    def __call__(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return _hashed(repr(value))
        if id(value) not in self._known:
            self._known[id(value)] = "itself", value
            self._known[id(value)] = self._digest(value), value
        return self._known[id(value)][0]

    def _digest(self, value: Any) -> str:
        kind = type(value)
        if kind is list or kind is tuple:
            plain = {*map(type, value)} <= _ATOMS
            return _hashed(kind.__name__ + repr(value if plain else [*map(self, value)]))
        if kind is dict or kind is set or kind is frozenset:  # whose order can differ by process
            items = value.items() if kind is dict else value
            return _hashed(kind.__name__ + "".join(sorted(map(self, sorted(items, key=_label)))))
        if kind in (np.ndarray, np.memmap) and not (value.dtype.hasobject or value.dtype.names):
            cells = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return _hashed(f"{value.dtype}{value.shape}{cells.hexdigest()}")
        return self(self._parts(value))

    def _parts(self, value: Any) -> Any:
        """Simpler objects that hold all of its content, and none of its caches."""
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return "module", value.__name__
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, CodeType):  # without its file and lines
            names = value.co_names, value.co_varnames
            return value.co_code, value.co_exceptiontable, value.co_consts, names
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, staticmethod | classmethod) or _wraps_a_function(value):
            return type(value), value.__wrapped__
        if value is check_random_state(None):  # which every SciPy distribution holds
            return "NumPy's global generator"
        return _table_parts(value) or _reduced(value)

    def _definition(self, value: Any) -> Any:
        """A module's code is known by its source. That of a script or a notebook, by its value."""
        module, name = str(value.__module__), value.__qualname__
        self.modules.add(module)
        has_source = module != "__main__" and hasattr(sys.modules.get(module), "__file__")
        importable = module != "__main__" and _looked_up(module, name) is value
        if not is_own(module) and (importable or _is_built_in(value)):
            return module, name
        # A loaded module may be older than its file, so its code counts too.
        if isinstance(value, type):
            members = {key: to for key, to in vars(value).items() if key not in _CACHES}
            if importable and has_source:
                members = {key: to for key, to in members.items() if inspect.isroutine(to)}
            return module, name, value.__bases__, members
        names = [name for code in _codes(value.__code__) for name in code.co_names]
        used = {
            key: value.__globals__[key]
            for key in names
            if key in value.__globals__ and not key.startswith("__")
        }
        if has_source:
            self.modules.add(value.__globals__.get("__name__", module))
            used = {key: to for key, to in used.items() if is_own(module) and _is_code(to)}
        else:
            self.imports.update(_reached(value.__code__, used, names))
        closure = [_content(cell) for cell in value.__closure__ or ()]
        return module, name, value.__code__, value.__defaults__, value.__kwdefaults__, closure, used


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _label(item: Any) -> str:
    """An order to visit them in, which decides where a circle of references is cut."""
    key = item[0] if type(item) is tuple and item else item
    return repr(key) if type(key) in _ATOMS else ""


def _is_code(value: Any) -> bool:
    return isinstance(value, type | FunctionType)


def _is_built_in(value: Any) -> bool:
    """As is the type of a function, which cannot be imported by its name."""
    return isinstance(value, type) and not any(map(inspect.isfunction, vars(value).values()))


def _wraps_a_function(value: Any) -> bool:
    """As `lru_cache` and Numba do."""
    return isinstance(inspect.getattr_static(value, "__wrapped__", None), FunctionType)


def _looked_up(module: str, name: str) -> Any:
    return reduce(lambda at, key: getattr(at, key, None), name.split("."), sys.modules.get(module))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _reached(code: CodeType, used: dict[str, Any], names: list[str]) -> Iterator[str]:
    """The modules that a function imports or uses, and what it may take from each."""
    steps = (step for each in _codes(code) for step in dis.get_instructions(each))
    modules = [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    modules += [each.__name__ for each in used.values() if isinstance(each, ModuleType)]
    yield from modules
    yield from (f"{module}.{name}" for module in modules for name in names)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None


def _table_parts(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.columns, value.index, [column.array for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.name, value.index, value.array
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return str(value.dtype), getattr(value.dtype, "categories", None), np.asarray(value)
    if sparse.issparse(value):
        rows = value.tocsr().sorted_indices()
        return type(value), rows.shape, rows.data, rows.indices, rows.indptr
    if type(value) is np.ndarray and value.dtype.names:  # between its fields lies garbage
        return {name: value[name] for name in value.dtype.names}
    if type(value) is np.ndarray:
        return value.shape, value.ravel().tolist()
    return None


def _reduced(value: Any) -> Any:
    """What pickle would save of it. Of a lock or a connection, that is nothing."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # each class refuses in its own way
        return (type(value),)
    if isinstance(parts, str):
        return type(value), getattr(value, "__module__", None), parts
    return type(value), [list(part) if isinstance(part, Iterator) else part for part in parts]
