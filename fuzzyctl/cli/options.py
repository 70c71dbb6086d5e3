"""Options that several commands spell alike, such as NAME=VALUE."""

from typing import Any

import typer

from fuzzyctl.errors import FuzzyctlError


def option(metavar: str, text: str, *names: str) -> Any:
    """An option whose help `text` says what its default is. `names` replace the one derived from the parameter."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def pairs(arguments: list[str] | None, form: str, example: str) -> dict[str, str]:
    """Split arguments at their last "=". An error shows the expected `form` and an `example`."""
    for argument in arguments or ():
        if "=" not in argument:
            raise FuzzyctlError(f"'{argument}' is not {form}", f"Write it like {example}.")
    return {name.strip(): text for name, _, text in (argument.rpartition("=") for argument in arguments or ())}


def value(text: str) -> Any:
    """Read the text as a number, with 20% as 0.2. Text that is no number is returned as it is."""
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return text
    return int(number) if number.is_integer() else number


def ends(text: str, example: str) -> tuple[float, float]:
    """The two numbers of LOW:HIGH."""
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise FuzzyctlError(f"'{text}' is not a range", f"Write it like {example}.") from None
    return low, high


def method_options(arguments: list[str] | None, example: str) -> dict[str, Any]:
    """Read the NAME=VALUE arguments that go to a learning method."""
    return {name: value(text) for name, text in pairs(arguments, "NAME=VALUE", example).items()}
