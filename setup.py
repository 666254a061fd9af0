"""Compiles each file of cython_src/ to a module of itk_hdmi._native. The rest is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCES = Path("cython_src")

# No -march: vector instructions are chosen at run time. No fused multiply-add: every CPU must round alike.
FLAGS = (
    ["/std:c++17"]
    if sys.platform == "win32"
    else ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-wrapv", "-fno-math-errno", "-fno-trapping-math"]
)

extensions = [
    Extension(
        f"itk_hdmi._native.{source.stem}",
        [source.as_posix()],
        include_dirs=[str(SOURCES)],
        depends=[header.as_posix() for header in SOURCES.glob("*.hpp")],
        extra_compile_args=FLAGS,
        language="c++",
    )
    for source in sorted(SOURCES.glob("*.pyx"))
]

setup(
    packages=[*find_packages(include=["itk_hdmi*"]), "itk_hdmi.data"],
    package_dir={"itk_hdmi.data": "data"},
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=[str(SOURCES)],
        compiler_directives={"boundscheck": False, "wraparound": False, "cdivision": True, "initializedcheck": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
