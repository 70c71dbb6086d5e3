"""Finding a table's columns by name or position, and what their names say about them."""

import re
import unicodedata

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.files import PathLike

Column = str | int
"""A name in any letter case, or a position from 1."""


_TIME_WORDS = re.compile(
    r"time|timestamp|datetime|date|elapsed|uptime|millis|micros|zeit|temps|tiempo|tempo|tijd|czas|čas|zaman|süre|время"
    r"|时间|時間|시간"
)
_TIME_SYMBOL = re.compile(r"t([\W_]+([muµ]?s|sec|min|h)\W*)?|T\W+[muµ]?s\W*|(?i:ms|sec|secs|(milli)?seconds|minutes)")
"""Such as t, t_ms and t [s], but not T or t_in, which may be temperatures."""


class NamedColumns:
    """What a table in a file and a table in memory have in common."""

    #: The header's names. A column that has none is called "column 1" and so on.
    names: tuple[str, ...]
    has_header: bool
    #: Whether a serial terminal put its time stamp before each line.
    has_stamps: bool = False
    #: How many columns at the left have no name and only label the rows, as the index that pandas and R write does.
    label_columns: int = 0
    path: PathLike | None = None

    def position(self, column: Column) -> int:
        """A column's index from 0.

        Args:
            column: Its name, or its position from 1.
        """
        if isinstance(column, str) and (column in self.names or not column.isdecimal()):
            return self.named(column)
        if not 1 <= int(column) <= len(self.names):
            fix = f"Give a position from 1 to {len(self.names)}."
            raise FuzzyctlError(f"the table has no column {column}", fix, file=self.path)
        return int(column) - 1

    def named(self, name: str) -> int:
        """The index from 0 of the column with a name.

        Args:
            name: The name in any letter case. It may leave out a unit that the header gives in brackets.
        """
        for simplify in (str, _without_case, _without_unit):
            wanted = simplify(name)
            found = [index for index, own in enumerate(self.names) if wanted and simplify(own) == wanted]
            if len(found) > 1:
                cause = f"columns {found[0] + 1} and {found[1] + 1} are both named '{name}'"
                raise FuzzyctlError(cause, "Rename one.", file=self.path)
            if found:
                return found[0]
        self.check_header()
        fix = suggest(name, self.names) if self.has_header else "It has no header: give a position from 1."
        raise FuzzyctlError(f"the table has no column '{name}'", fix, file=self.path)

    def check_header(self) -> None:
        """Raise an error if there is a header that does not match the rows, so that only positions can be trusted."""


def words_of(name: str) -> list[str]:
    """The words of a column's name in lower case: `heater_power`, `Heater power` and `heaterPower` have the same two.

    Args:
        name: The column's name.
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", name).lower())


def is_time_name(name: str) -> bool:
    """Whether a column with this name is likely to hold a log's time stamps.

    Args:
        name: The column's name.
    """
    return any(map(_TIME_WORDS.fullmatch, words_of(name)[:1])) or bool(_TIME_SYMBOL.fullmatch(name))


def _without_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _without_unit(name: str) -> str:
    return re.sub(r"[(\[][^(\[]*[)\]]$|[\s_-]", "", _without_case(name))
