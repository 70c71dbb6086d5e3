"""Reading the flash contents and the symbols of a linked program."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class LinkedImage:
    """What an emulator needs of a linked program."""

    #: What a programmer would write to the chip.
    flash: bytes
    #: Bytes of static data, and the address where they end.
    ram: int
    ram_end: int
    #: The address and the size of each global name.
    symbols: dict[str, tuple[int, int]]


def read_image(path: Path) -> LinkedImage:
    """Read the ELF file at `path`."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        sections = [section for section in elf.iter_sections() if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        sections.sort(key=lambda section: section["sh_addr"])
        writable = [section for section in sections if section["sh_flags"] & SH_FLAGS.SHF_WRITE]
        table = elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        # Local symbols come first and are most of the table.
        symbols = map(table.get_symbol, range(table["sh_info"], table.num_symbols()))
        return LinkedImage(
            # The first values of static data follow the code.
            flash=b"".join(section.data() for section in sections if section["sh_type"] != "SHT_NOBITS"),
            ram=sum(section["sh_size"] for section in writable),
            ram_end=max((section["sh_addr"] + section["sh_size"] for section in writable), default=0),
            symbols={symbol.name: (symbol["st_value"], symbol["st_size"]) for symbol in symbols},
        )
