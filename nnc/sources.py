"""Where the C library's sources are."""

from pathlib import Path


def folder() -> Path:
    """Return csrc/, which a wheel has inside the package and a checkout has beside it."""
    package = Path(__file__).resolve().parent
    return package / "csrc" if (package / "csrc").is_dir() else package.parent / "csrc"


def get_include() -> str:
    """Return the folder that holds `nnc.h`, the C library's header and manual."""
    return str(folder() / "include")


def get_sources() -> list[str]:
    """Return the library's C files, which need only `get_include()`, `-lm` and `-pthread`."""
    return sorted(map(str, folder().rglob("*.c")))
