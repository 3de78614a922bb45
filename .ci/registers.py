"""Fail if a compiler left a sum of a full AVX2 tile in memory: python registers.py LIBRARY.

The tile takes all sixteen registers, and each of its terms would wait for a sum on the stack.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

INSTRUCTION = re.compile(r"^ +([0-9a-f]+):\t(\S+) *(.*)", re.MULTILINE)
TO_STACK = re.compile(r"%ymm\d+,.*\(%r[sb]p\)")


def straight_loops(listing: str) -> Iterator[list[tuple[str, str, str]]]:
    """Yield the address, name and operands of the instructions of each loop with no other jump."""
    since_jump: list[tuple[str, str, str]] = []
    for address, name, operands in INSTRUCTION.findall(listing):
        since_jump.append((address, name, operands))
        if name.startswith("j"):
            target = operands.split()[0].removeprefix("0x")
            addresses = [instruction[0] for instruction in since_jump]
            if target in addresses:
                yield since_jump[addresses.index(target) :]
            since_jump = []


def is_full_tile(loop: list[tuple[str, str, str]]) -> bool:
    """Tell whether its only arithmetic is twelve multiply-adds, by three or more factors."""
    names = [name for _, name, operands in loop if "%ymm" in operands and "mov" not in name]
    factors = sum(name.startswith("vbroadcast") for name in names)
    sums = sum(name.startswith("vfmadd") for name in names)
    return factors >= 3 and sums == len(names) - factors == 12


def main(library: str) -> None:
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", library], text=True)
    tiles = list(filter(is_full_tile, straight_loops(listing)))
    spilled = [loop[0][0] for loop in tiles if any(TO_STACK.match(step[2]) for step in loop)]
    if not tiles:
        sys.exit(f"{library} has no AVX2 tile.")
    if spilled:
        sys.exit(f"In {library}, the tiles at {', '.join(spilled)} keep a sum in memory.")
    print(f"All {len(tiles)} full AVX2 tiles stay in registers.")


if __name__ == "__main__":
    main(sys.argv[1])
