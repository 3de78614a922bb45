"""Builds and runs programs around exported C."""

from pathlib import Path

import numpy as np
from subjects import as_text, run, tool

import nnc
from nnc.interop.exporters.c_literals import quoted

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]

# Prints a line of outputs for each row, or "refused".
_MAIN = """
#include <math.h>
#include <stdio.h>
#include "m.h"
static const CELL rows[][M_INPUTS] = {ROWS};
int main(void) {
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        REAL input[M_INPUTS], output[M_OUTPUTS];
        int failed = 0;
        for (size_t j = 0; j < M_INPUTS; j++) READ;
        failed |= m_predict(input, output);
        for (size_t k = 0; k < M_OUTPUTS; k++) printf("%.17g ", failed ? -1234 : (double)output[k]);
        puts("");
    }
    return 0;
}
"""
REFUSED = -1234


def write_program(folder, model, X):
    """Export a network with its rows of numbers, or a model with its frame as text."""
    nnc.export_c(model, folder)
    if isinstance(model, nnc.Network):
        real = cell = "float" if model.dtype == np.float32 else "double"
        words = {"nan": "NAN", "inf": "INFINITY"}
        rows = [[f"({real}){words.get(repr(x), x)}" for x in row] for row in np.asarray(X).tolist()]
        read = "input[j] = rows[i][j]"
    else:
        real, cell, rows = "double", "char *", [map(quoted, row) for row in as_text(X)]
        read = "failed |= m_encode(j, rows[i][j], &input[j])"
    text = _MAIN.replace("REAL", real).replace("CELL", cell).replace("READ", read)
    text = text.replace("ROWS", ",\n".join("{" + ", ".join(row) + "}" for row in rows))
    (folder / "main.c").write_text(text)


def _numbers(printed):
    return np.array([line.split() for line in printed.splitlines()], float)


def run_here(folder, model, X, compiler="cc", flags=("-O1",)):
    """Return the outputs of exported C on this machine."""
    write_program(folder, model, X)
    run(tool(compiler), *flags, *STRICT, "m.c", "main.c", "-lm", "-o", "main", cwd=folder)
    return _numbers(run(folder / "main"))


def run_on_cortex_m4(folder, model, X):
    """Return its outputs on an emulated microcontroller."""
    compiler, emulator = tool("arm-none-eabi-gcc"), tool("qemu-system-arm")
    write_program(folder, model, X)
    run(compiler, *CORTEX_M4, "-Os", *STRICT, "-Wdouble-promotion", "-c", "m.c", cwd=folder)
    start = Path(__file__).with_name("cortex_m4.c")
    link = "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "main.elf"
    run(compiler, *CORTEX_M4, "-Os", start, "main.c", "m.o", *link, cwd=folder)
    board = "-M", "mps2-an386", "-nographic", "-semihosting", "-nic", "none"
    return _numbers(run(emulator, *board, "-kernel", "main.elf", cwd=folder, input="", timeout=60))
