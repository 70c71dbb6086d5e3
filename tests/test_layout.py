"""The layout of the source. Import-linter holds the order of the packages, and these tests hold the rest."""

import ast
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import fuzzyctl

SOURCE = Path(fuzzyctl.__file__).parent
PACKAGES = sorted(".".join(path.parent.relative_to(SOURCE.parent).parts) for path in SOURCE.rglob("__init__.py"))


def imports_past_an_init(text, own_package):
    """What a module of `own_package` imports from another package, other than that package's exported names.

    A `figures` subpackage counts as a package of its own, so that its parent need not import Matplotlib.
    """
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            imported = [(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported = [("." * node.level + (node.module or ""), alias.name) for alias in node.names]
        else:
            continue
        for module, name in imported:
            root, *path = module.split(".")
            if not root:
                yield f"{name} by a relative import"
            elif root != "fuzzyctl" or not path or path[0] == own_package:
                continue
            elif path[1:] not in ([], ["figures"]):
                yield f"{name} from {module}"
            elif name and module in PACKAGES and name not in import_module(module).__all__:
                yield f"{name}, which {module} does not export"


def test_packages_use_each_other_only_through_their_init():
    faults = [
        f"{path.relative_to(SOURCE)} imports {fault}"
        for path in SOURCE.rglob("*.py")
        for fault in imports_past_an_init(path.read_text(encoding="utf-8"), path.relative_to(SOURCE).parts[0])
    ]
    assert not faults, "\n".join(faults)


def test_each_way_past_an_init_is_noticed():
    wrong = [
        "from fuzzyctl.model.checks import look_up",
        "from fuzzyctl.model import checks",
        "import fuzzyctl.model.checks",
        "def f():\n    from fuzzyctl.analysis.figures.sets import outline",
        "from ..model import Term",
    ]
    right = ["from fuzzyctl.model import Term", "from fuzzyctl.sim.loop.loop import Loop", "import fuzzyctl.model"]
    assert [text for text in wrong + right if list(imports_past_an_init(text, "sim"))] == wrong


def test_no_submodule_shares_a_name_with_an_exported_function():
    # Importing such a submodule would replace the function in the package.
    for package in map(import_module, PACKAGES):
        submodules = {module.name for module in pkgutil.iter_modules(package.__path__)}
        for name in submodules.intersection(getattr(package, "__all__", ())):
            exported = getattr(package, name)
            assert inspect.ismodule(exported) and not hasattr(exported, name), f"{package.__name__}.{name}"


def test_every_exported_name_exists():
    for package in map(import_module, PACKAGES):
        assert [name for name in getattr(package, "__all__", ()) if not hasattr(package, name)] == []
