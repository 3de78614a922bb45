"""Builds the extension. Everything else about the package is in pyproject.toml."""

from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Only the kernels' own fused multiply-adds may fuse, so that the bits follow from the source.
UNIX_FLAGS = [
    "-std=c11",
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
]
MSVC_FLAGS = ["/std:c11", "/experimental:c11atomics"]


class BuildExtension(build_ext):
    """Adds the flags that suit the compiler."""

    def build_extension(self, ext: Extension) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        ext.extra_compile_args = MSVC_FLAGS if msvc else [*UNIX_FLAGS, "-pthread"]
        ext.extra_link_args = [] if msvc else ["-pthread", "-lm"]
        super().build_extension(ext)


def library_files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path("csrc").rglob(pattern))


native = Extension(
    "nnc._native",
    sources=["nnc/_native.pyx", *library_files("*.c")],
    depends=library_files("*.h"),
    include_dirs=["csrc/include", "csrc", np.get_include()],
    define_macros=[
        ("Py_LIMITED_API", "0x030B0000"),
        ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
    ],
    py_limited_api=True,
)

setup(
    ext_modules=cythonize([native], build_dir="build/cython"),
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
