"""Users' names as C identifiers, and users' text inside C comments."""

import re
import unicodedata
from collections.abc import Iterable

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short signed
sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# Lower-case macros of compilers, C libraries and the Arduino core, which would rewrite a name.
_MACROS = "assert complex errno far i386 imaginary linux main near noreturn offsetof stderr stdin stdout sun unix"

# An export's folder goes on the include path, where a header with one of these names would hide the real one.
_HEADERS = """
alloca arduino assert binary complex ctype endian errno features float inttypes limits locale math memory print signal
spi stdarg stdbool stddef stdint stdio stdlib stream string strings time unistd wchar wire
"""

RESERVED = frozenset((_KEYWORDS + _MACROS).split())
MAX_LENGTH = 40


def _ascii(text: str) -> str:
    """Drop accents and spell out Greek letters, so that θ becomes theta."""
    letters = []
    for letter in unicodedata.normalize("NFKD", text):
        name = unicodedata.name(letter, "")
        letters.append(f"_{name.split()[-1]}_" if name.startswith("GREEK") else letter)
    return "".join(letters).encode("ascii", "ignore").decode()


def identifier(text: str, otherwise: str = "signal") -> str:
    """A lower-case name for `text` that C and C++ accept.

    Capitals are avoided because a chip's headers use them for macros. The word `otherwise` stands in for a text without
    usable letters, and is added to one that is reserved or starts with a digit.
    """
    word = re.sub(r"[^a-z0-9]+", "_", _ascii(text).lower()).strip("_")[:MAX_LENGTH].rstrip("_") or otherwise
    if word[0].isdigit():
        return f"{otherwise}_{word}"
    return f"{word}_{otherwise}" if word in RESERVED or word.endswith("_t") else word


def prefix_for(text: str) -> str:
    """The NAME that starts an export's files and public names. It is `text` itself wherever that is safe."""
    fine = re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", text) and text not in RESERVED and len(text) <= 2 * MAX_LENGTH
    stem = text if fine else identifier(text, "controller")
    # Windows reserves file names such as "aux" for devices.
    taken = stem.lower() in _HEADERS.split() or re.fullmatch(r"aux|con|nul|prn|com\d|lpt\d", stem.lower())
    return f"{stem}_controller" if taken else stem


class Identifiers:
    """Hands out C identifiers that differ from each other, and from those that are `taken` at the start."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def claim(self, text: str) -> str:
        """A new identifier for `text`, with a number at its end if the plain one is taken."""
        name = stem = identifier(text)
        number = 1
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name


def comment_text(text: str) -> str:
    """Make `text` safe inside a C comment: one line that cannot end the comment, nest one or form a trigraph."""
    printable = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)", " ", " ".join(printable.split()))
