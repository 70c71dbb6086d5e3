"""Rewriting the text of a formula for another tool."""

import re
from collections.abc import Mapping

import numpy as np

from fuzzyctl.model import TOKEN

_LOOSER_THAN_MINUS = ("+", "-", "*", "/", "%", "and", "or", ",", ")")


def literal(value: float) -> str:
    """A number without an exponent, which fuzzylite would split at its sign."""
    digits = np.format_float_positional(abs(value), trim="-") if np.isfinite(value) else "(1 / 0)"
    return f"(0 - {digits})" if value < 0 else digits


def substituted(text: str, variables: Mapping[str, str]) -> str:
    """The formula with other text in place of these variables."""

    def replacement(token: re.Match[str]) -> str:
        is_call = text[token.end() :].lstrip().startswith("(")
        return token[0] if is_call or not token["name"] else variables.get(token[0], token[0])

    return TOKEN.sub(replacement, text)


def for_fuzzylite(text: str) -> str:
    """The same formula without a leading + or -, `**` or an exponent, none of which fuzzylite reads."""
    words: list[str] = []
    # For each open bracket, how many "(0 -" wait for the end of their operand.
    waiting, expects_operand = [0], True
    for token in TOKEN.finditer(text):
        word = literal(float(token[0])) if token["number"] else token[0].replace("**", "^")
        if expects_operand and word in ("+", "-"):
            words += ["(", "0", "-"] if word == "-" else []
            waiting[-1] += word == "-"
            continue
        if word in _LOOSER_THAN_MINUS:
            words += ")" * waiting[-1]
            waiting[-1] = 0
        if word == "(":
            waiting.append(0)
        elif word == ")":
            waiting.pop()
        words.append(word)
        expects_operand = word in ("and", "or") or not (token.lastgroup or word == ")")
    spaced = " ".join(words) + ")" * waiting[0]
    return re.sub(r"(?<=\() | (?=[),])|(?<=\w)(?<!\band)(?<!\bor) (?=\()", "", spaced).replace("pi()", "pi")
