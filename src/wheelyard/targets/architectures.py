"""Every processor that wheel tags can name, whether or not wheelyard builds for it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """A processor, and the number by which each binary format knows it."""

    name: str
    aliases: tuple[str, ...] = ()
    elf_machine: int = 0
    macho_cpu: int = 0
    pe_machine: int = 0


ARCHITECTURES = (
    Architecture("x86_64", ("amd64", "x64"), elf_machine=62, macho_cpu=0x1000007, pe_machine=0x8664),
    Architecture("aarch64", ("arm64",), elf_machine=183, macho_cpu=0x100000C, pe_machine=0xAA64),
    Architecture("i686", ("i386", "win32"), elf_machine=3, macho_cpu=7, pe_machine=0x14C),
    Architecture("armv7l", ("armv7", "armhf"), elf_machine=40),
    Architecture("ppc64le", ("ppc64", "ppc64el"), elf_machine=21),
    Architecture("s390x", elf_machine=22),
    Architecture("riscv64", elf_machine=243),
    Architecture("loongarch64", elf_machine=258),
    Architecture("universal2"),
)


def named(spelling: str) -> Architecture | None:
    """The architecture that has this name or alias."""
    return next((item for item in ARCHITECTURES if spelling in (item.name, *item.aliases)), None)


def canonical_name(spelling: str) -> str:
    """`aarch64` for `arm64`, and so on. An unknown spelling stays as it is."""
    architecture = named(spelling)
    return architecture.name if architecture else spelling
