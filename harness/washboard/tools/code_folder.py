"""Importing from a folder of the user's code, apart from every other folder and from the caller.

A folder's modules live in a package with a name of its own, such as `_folder_1a2b.net`. Their
`import` statements are led into that package, and the `sys.path` that they see is their own.
"""

import builtins
import importlib
import importlib.util
import inspect
import sys
import uuid
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from washboard.errors import InputError

_PREFIX = "_folder_"


class CodeFolder:
    """What has been imported from a model's or a plugin's folder, and the package around it."""

    def __init__(self, folders: Sequence[Path]):
        self.name = f"{_PREFIX}{uuid.uuid4().hex[:12]}"
        self.sources: dict[Path, bytes] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._package = ModuleType(self.name)
        vars(self._package).update(__path__=[], __folder__=self)
        self._folders = [str(folder) for folder in folders]
        self._inherited = [entry for entry in sys.path if entry not in self._folders]
        # An installed library wins over a neighbour of its name, which wins over the caller's.
        libraries = [entry for entry in self._inherited if _is_installed(entry)]
        others = [entry for entry in self._inherited if entry not in libraries]
        self._sys = _OwnSys([*libraries, *self._folders, *others])
        self._is_own: dict[str, bool] = {}
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        importlib.invalidate_caches()

    @staticmethod
    def holding(module: str) -> "CodeFolder | None":
        """Return the folder that the module of this full name was imported from, if any."""
        top = module.partition(".")[0]
        package = sys.modules.get(top) if top.startswith(_PREFIX) else None
        return package.__folder__ if package else None

    @property
    def edited(self) -> bool:
        sources = list(self.sources.items())
        return any(not file.is_file() or file.read_bytes() != source for file, source in sources)

    def load(self, file: Path, packages: Sequence[str]) -> ModuleType:
        """Import a file as a member of these nested packages."""
        sys.modules.setdefault(self.name, self._package)
        parent = importlib.import_module(".".join([self.name, *packages]))
        if file.stem == "__init__" and packages:
            return parent
        name = f"{parent.__name__}.{file.stem.replace('.', '_')}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(
                name, file, loader=_Loader(name, str(file))
            )
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def close(self) -> None:
        """Let go of the modules, and with them of any weights that they hold."""
        for name in list(sys.modules):
            if name.partition(".")[0] == self.name:
                sys.modules.pop(name, None)

    def own_path(self) -> list[str]:
        """Return its folders, and those that its code has added to `sys.path`."""
        return [str(entry) for entry in self._sys.path if entry not in self._inherited]

    def find(self, top: str) -> ModuleSpec | None:
        """Return where a top-level module lies, if its code means one in its own folders."""
        loaded = getattr(sys.modules.get(top), "__file__", None) or ""
        if top in sys.stdlib_module_names or top == "washboard" or _is_installed(loaded):
            return None
        own = PathFinder.find_spec(top, self.own_path())
        if own is None:
            return None
        first = PathFinder.find_spec(top, [str(entry) for entry in self._sys.path])
        return own if first and first.origin == own.origin else None

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        sys.modules.setdefault(self.name, self._package)
        top = name.partition(".")[0]
        # Compiled code, such as pickle's, passes a list and then looks for the plain name.
        if level or fromlist == [] or (top != "sys" and not self._keeps_apart(top)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        if name == "sys":
            return self._sys
        try:
            module = builtins.__import__(f"{self.name}.{name}", fromlist=fromlist or ["__name__"])
        except ModuleNotFoundError as error:
            error.msg = error.msg.replace(f"{self.name}.", "")
            raise
        return module if fromlist else sys.modules[f"{self.name}.{top}"]

    def _keeps_apart(self, top: str) -> bool:
        """Whether a top-level module is imported into this folder's own package."""
        if top not in self._is_own:
            spec = self.find(top)
            if spec is None and top not in sys.modules:
                return False  # its code may yet add the folder that holds it
            if spec and _is_compiled(spec):
                loaded = getattr(sys.modules.get(top), "__file__", spec.origin)
                if loaded != spec.origin:
                    raise InputError(
                        f"{spec.origin} has compiled code, and this process already holds another "
                        f"'{top}', from {loaded}. Evaluate each in a process of its own."
                    )
                return False
            self._is_own[top] = spec is not None
        return self._is_own[top]


class _OwnSys(ModuleType):
    """`sys` as a folder's code sees it: the real one, except for `path`."""

    def __init__(self, path: list[str]):
        super().__init__("sys")
        self.path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self if name == "path" else sys)[name] = value


class _Loader(SourceFileLoader):
    """Always reads the source, since cached bytecode misses an edit within the same second."""

    def exec_module(self, module: ModuleType) -> None:
        folder = CodeFolder.holding(self.name)
        assert folder is not None
        source = folder.sources[Path(self.path)] = Path(self.path).read_bytes()
        vars(module)["__builtins__"] = folder.builtins
        exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))


class _Alias(SourceFileLoader):
    """Lends a folder's module its plain name. Its `path` is the module's full name."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(self.path)


class _Finder:
    """Finds a folder's modules, also when a pickle or a library asks for one by its plain name."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        folder = CodeFolder.holding(name)
        if folder:
            spec = PathFinder.find_spec(name, path or folder.own_path())
            if spec and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _Loader(name, spec.loader.path)
            return spec
        parent, _, last = name.rpartition(".")
        if parent:
            package = getattr(sys.modules.get(parent), "__name__", "")
            exists = CodeFolder.holding(package) and PathFinder.find_spec(last, path)
            return ModuleSpec(name, _Alias(name, f"{package}.{last}")) if exists else None
        folder = _calling_folder()
        spec = folder.find(name) if folder else None
        if folder is None or spec is None or _is_compiled(spec):
            return spec
        return ModuleSpec(name, _Alias(name, f"{folder.name}.{name}"))


def forget_plain_names() -> None:
    """Take back the plain names that were lent to folders' modules."""
    for name, module in sys.modules.copy().items():
        own_name = vars(module).get("__name__", "") if type(module) is ModuleType else ""
        if own_name != name and own_name.startswith(_PREFIX):
            sys.modules.pop(name, None)


def _calling_folder() -> CodeFolder | None:
    frame = inspect.currentframe()
    while frame:
        folder = CodeFolder.holding(str(frame.f_globals.get("__name__")))
        if folder:
            return folder
        frame = frame.f_back
    return None


def _is_installed(path: object) -> bool:
    return "site-packages" in str(path) or "dist-packages" in str(path)


def _is_compiled(spec: ModuleSpec) -> bool:
    """Compiled code can be loaded only once in a process, so it keeps its plain name."""
    folders = spec.submodule_search_locations if spec.origin else None
    files = [file for folder in folders or () for file in Path(folder).rglob("*")]
    return any(str(file).endswith(tuple(EXTENSION_SUFFIXES)) for file in [spec.origin, *files])
