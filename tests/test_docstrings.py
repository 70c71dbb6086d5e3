"""Every public function, method and constructor says what each of its arguments is.

Public means exported by `fuzzyctl` or by the `__init__` of one of its packages. An argument is documented by an entry
under `Args:` or `Attributes:`, or by its name in backticks. A dataclass's field may have a `#:` comment instead.
"""

import dataclasses
import inspect
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

import fuzzyctl

SOURCE = Path(fuzzyctl.__file__).parent
PACKAGES = sorted(".".join(path.parent.relative_to(SOURCE.parent).parts) for path in SOURCE.rglob("__init__.py"))


def is_ours(subject):
    return (getattr(subject, "__module__", None) or "").startswith(("fuzzyctl.", __name__))


def unmentioned(names, text):
    return [name for name in names if not re.search(rf"`\**{name}`|^\s*\**{name}( \(.*\))?: ", text, re.MULTILINE)]


def arguments(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls") and name[0] != "_"]


@cache
def commented_fields(module):
    """For each class of a module, the fields that have a `#:` comment above them or a docstring below them."""
    classes = re.split(r"^ *class (\w+)", inspect.getsource(import_module(module)), flags=re.MULTILINE)
    pattern = r'#: .*\n +(\w+):|^ +(\w+): .*\n +"""'
    return {
        name: {above or below for above, below in re.findall(pattern, body, re.MULTILINE)}
        for name, body in zip(classes[1::2], classes[2::2], strict=True)
    }


def constructor_faults(cls):
    family = [base for base in cls.__mro__ if is_ours(base)]
    texts = [base.__doc__ or "" for base in family] + [cls.__init__.__doc__ or ""]
    if hasattr(cls, "model_fields"):
        names = list(cls.model_fields)
    elif is_ours(cls.__init__) or dataclasses.is_dataclass(cls):
        names = arguments(cls.__init__)
    else:
        names = arguments(cls.__new__) if is_ours(cls.__new__) or hasattr(cls, "_fields") else []
    commented = {name for base in family for name in commented_fields(base.__module__).get(base.__name__, ())}
    return [name for name in unmentioned(names, "\n".join(texts)) if name not in commented]


def undocumented(subject):
    """Each function or method of a subject that leaves arguments unmentioned, with those arguments."""
    if not inspect.isclass(subject):
        return {subject: unmentioned(arguments(subject), subject.__doc__ or "")}
    faults = {subject: constructor_faults(subject)}
    for name in dir(subject):
        method = getattr(subject, name, None)
        if (name == "__call__" or name[0] != "_") and inspect.isroutine(method) and is_ours(method):
            # A method that overrides another, such as Gymnasium's `step`, may leave the description to that one.
            texts = [vars(base)[name].__doc__ or "" for base in subject.__mro__ if name in vars(base)]
            faults[method] = unmentioned(arguments(method), "\n".join(texts))
    return faults


def described(faults):
    return [f"{key.__module__}.{key.__qualname__}: {', '.join(names)}" for key, names in faults.items() if names]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_argument_is_documented(package):
    module, faults = import_module(package), {}
    for name in getattr(module, "__all__", ()):
        if callable(subject := getattr(module, name)) and is_ours(subject) and hasattr(subject, "__qualname__"):
            faults |= undocumented(subject)
    assert not described(faults), "These arguments are not documented:\n" + "\n".join(described(faults))


@dataclasses.dataclass
class Tank:
    """A tank of some `volume`, with a height."""

    volume: float
    height: float
    #: In litres a second.
    leak: float

    def fill(self, litres, seconds, *, hot):
        """Fill it for some seconds.

        Args:
            litres: How much, hot or not.
        """


def test_a_mere_word_does_not_document_an_argument():
    assert undocumented(Tank) == {Tank: ["height"], Tank.fill: ["seconds", "hot"]}
