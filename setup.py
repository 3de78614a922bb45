"""Builds the extension. Everything else about the package is in pyproject.toml."""

import shutil
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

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


class BuildPackage(build_py):
    """Puts the C library's sources in the package, for `get_sources` and `export_c`."""

    def run(self) -> None:
        super().run()
        copy = Path(self.build_lib, "nnc", "csrc")
        shutil.rmtree(copy, ignore_errors=True)  # a file that has since gone would be compiled
        if not self.editable_mode:
            shutil.copytree("csrc", copy)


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
    cmdclass={"build_ext": BuildExtension, "build_py": BuildPackage},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
