"""Conan 2 recipe. LLVM and HIP come from the system, and the package's own CMake files find them."""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy

COMPONENTS = ("llvm", "hip", "cuda")


class Kernelmill(ConanFile):  # type: ignore[misc]
    name = "kernelmill"
    description = "GPU kernels from C++ types, generated at run time"
    license = "MIT"
    package_type = "header-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {f"with_{component}": [True, False] for component in COMPONENTS}
    default_options = {"boost/*:header_only": True} | {f"with_{component}": True for component in COMPONENTS}

    def root(self) -> Path:
        return Path(self.recipe_folder).parent.parent

    def set_version(self) -> None:
        self.version = re.findall(r"project\(kernelmill VERSION (\S+)", (self.root() / "CMakeLists.txt").read_text())[0]

    def export_sources(self) -> None:
        for pattern in ("CMakeLists.txt", "LICENSE", "cmake/*", "include/*"):
            copy(self, pattern, self.root(), self.export_sources_folder)

    def requirements(self) -> None:
        self.requires("boost/[>=1.81]", transitive_headers=True)
        self.requires("fmt/[>=9]", transitive_headers=True, transitive_libs=True)

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def package_id(self) -> None:
        self.info.settings.clear()
        self.info.requires.clear()

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["KERNELMILL_ONLY_INSTALL"] = True
        for component in COMPONENTS:
            wanted = bool(self.options.get_safe(f"with_{component}"))  # type: ignore[attr-defined]
            toolchain.cache_variables[f"KERNELMILL_WITH_{component.upper()}"] = wanted
        toolchain.generate()

    def package(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.install()
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder) / "licenses")

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.builddirs = ["share/kernelmill"]
        self.cpp_info.set_property("cmake_find_mode", "none")
