"""Builds the extension. Everything else about the package is in pyproject.toml."""

import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from Cython.Build import cythonize
from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CCompilerError, ExecError, PlatformError

# Only the kernels' own fused multiply-adds may fuse, so that the bits follow from the source.
UNIX_FLAGS = [
    "-std=c11",
    "-O3",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-pthread",
]
# Packing pairs of sizes into vectors stalls short calls. Only kernels that loop over lanes need it.
UNPACKED = ["-fno-tree-slp-vectorize"]
UNIX_TARGETS: dict[str, list[str]] = {"portable": [], "neon": []}
# MSVC has no pragma for a target, so it is told file by file, and must not merge files (/GL).
MSVC_FLAGS = ["/std:c11", "/experimental:c11atomics", "/GL-"]
MSVC_TARGETS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}


class BuildExtension(build_ext):
    """Compiles on every core, with the flags that suit the compiler."""

    def build_extensions(self) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        compile_in_turn = self.compiler.compile

        def compile_at_once(sources: list[str], **options: Any) -> list[str]:
            def compile_one(source: str) -> str:
                target = Path(source).stem.partition("_")[0]
                if msvc:
                    flags = MSVC_FLAGS + MSVC_TARGETS.get(target, [])
                else:
                    flags = UNIX_FLAGS + UNIX_TARGETS.get(target, UNPACKED)
                return compile_in_turn([source], **options | {"extra_postargs": flags})[0]

            # The first goes alone, as it is then that MSVC's wrapper sets itself up.
            with ThreadPoolExecutor(os.process_cpu_count()) as pool:
                return [compile_one(sources[0]), *pool.map(compile_one, sources[1:])]

        self.compiler.compile = compile_at_once
        for extension in self.extensions:
            extension.extra_link_args = [] if msvc else ["-pthread", "-lm"]
        super().build_extensions()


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


def wants_extension() -> bool:
    """Say no only where no extension can be built at all: an error in nnc's own C stays one."""
    if os.environ.get("NNC_REQUIRE_EXTENSION") or os.environ.get("CIBUILDWHEEL"):
        return True
    with TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text(
            "#include <Python.h>\n#include <stdatomic.h>\n"
            "PyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n"
        )
        command = BuildExtension(Distribution({"ext_modules": [Extension("probe", [str(source)])]}))
        command.build_lib = command.build_temp = folder
        command.ensure_finalized()
        try:
            command.run()
        except (CCompilerError, ExecError, PlatformError) as error:
            warnings.warn(f"nnc gets only its slow reference engine: {error}", stacklevel=1)
            return False
    return True


native = Extension(
    "nnc._native",
    sources=["nnc/_native.pyx", *library_files("*.c")],
    depends=library_files("*.h"),
    include_dirs=["csrc/include", "csrc", np.get_include()],
    define_macros=[
        # Later levels make a call of each use of None, which slows a tiny network by a third.
        ("Py_LIMITED_API", "0x030B0000"),
        ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
        ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
    ],
    py_limited_api=True,
)

setup(
    # With no extension the wheel is tagged py3-none-any, so it cannot pass for a platform's.
    ext_modules=cythonize([native], build_dir="build/cython") if wants_extension() else [],
    cmdclass={"build_ext": BuildExtension, "build_py": BuildPackage},
    options={"bdist_wheel": {"py_limited_api": "cp314"}},
)
