"""How CMake chooses a CUDA toolchain, with a script in the place of nvcc."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SETTINGS = (
    "CUDAARCHS",
    "CUDACXX",
    "CUDAFLAGS",
    "CUDAHOSTCXX",
    "POINTKIT_CUDA",
    "TORCH_CUDA_ARCH_LIST",
)
REFUSES = """
[ "$1" = --list-gpu-code ] && echo sm_75 sm_80 sm_86 sm_120 sm_100 && exit
echo "$@" > "$0.arguments"
echo 'nvcc fatal   : Unsupported "gpu"; architecture' >&2
exit 1
"""


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}")
    path.chmod(0o755)
    return path


@pytest.fixture
def configure(tmp_path):
    """Returns the finished CMake, and the facts that it keeps for the package."""
    script(tmp_path / "bin" / "nvcc", REFUSES)
    script(tmp_path / "bin" / "__nvcc_device_query", '[ -n "$CARDS" ] && printf "$CARDS"')
    inherited = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    inherited["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"

    def run(*options, **environment):
        command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DPOINTKIT_XSIMD_DIR=unused"]
        finished = subprocess.run(
            [*command, *options], env=inherited | environment, capture_output=True, text=True
        )
        facts = tmp_path / "build" / "generated" / "build_facts.h"
        return finished, facts.read_text() if finished.returncode == 0 else None

    return run


def test_a_toolchain_that_fails_gives_a_cpu_build_that_knows_why(configure, tmp_path):
    _, facts = configure(CARDS="70")
    assert f"{tmp_path}/bin/nvcc cannot build it for 70 with " in facts
    assert 'nvcc fatal : Unsupported "gpu"; architecture' in facts
    assert 'kCudaVersion = ""' in facts


@pytest.mark.parametrize("by_environment", [False, True])
def test_insisting_on_cuda_fails_with_the_reason(configure, by_environment):
    finished, _ = (
        configure(POINTKIT_CUDA="on") if by_environment else configure("-DPOINTKIT_CUDA=ON")
    )
    assert finished.returncode != 0
    assert re.search("POINTKIT_CUDA is ON, but .* Unsupported", " ".join(finished.stderr.split()))


def test_the_second_try_leaves_out_cuda_unless_it_is_insisted_on(configure, tmp_path):
    script(tmp_path / "bin" / "nvcc", "exit 0")
    _, facts = configure("-DPOINTKIT_AFTER_FAILURE=ON")
    assert f"the build with {tmp_path}/bin/nvcc failed" in facts
    assert "The build failed" in configure("-DPOINTKIT_CUDA=ON")[0].stderr


def test_a_missing_cudacxx_is_named_and_no_other_nvcc_is_taken(configure):
    assert "/no/nvcc cannot build it" in configure(CUDACXX="/no/nvcc")[1]


def test_architectures_come_from_the_environment_else_the_cards_else_a_default(configure):
    for environment, expected in [
        ({}, "75-real, 80-real, 90"),
        ({"CARDS": "120,86,86"}, "86-real, 120"),
        ({"CARDS": "86", "TORCH_CUDA_ARCH_LIST": "8.0 9.0a;12.0+PTX"}, "80-real, 90a-real, 120"),
        ({"TORCH_CUDA_ARCH_LIST": "Turing;Ampere"}, "75, 80-real, 86"),
        ({"CUDAARCHS": "80;90-virtual", "TORCH_CUDA_ARCH_LIST": "7.5"}, "80, 90-virtual"),
        ({"CUDAARCHS": "native", "CARDS": "89"}, "89"),
        ({"CUDAARCHS": "all-major"}, "75-real, 80-real, 100-real, 120"),
    ]:
        assert f" for {expected} with " in configure(**environment)[1]


def test_a_build_without_a_card_has_machine_code_for_three_and_ptx_for_later_ones(
    configure, tmp_path
):
    configure()
    arguments = (tmp_path / "bin" / "nvcc.arguments").read_text()
    assert re.findall(r"code=(\w+)", arguments.replace("-gencode=", "")) == [
        "sm_75",
        "sm_80",
        "sm_90",
        "compute_80",
    ]


@pytest.mark.parametrize("launcher", ["", "env "])
def test_nvcc_gets_the_compiler_that_cxx_names(configure, tmp_path, launcher):
    compiler = script(tmp_path / "other" / "g++-99", 'exec c++ "$@"')
    configure(CXX=f"{launcher}{compiler}")
    assert f"-ccbin={compiler} " in (tmp_path / "bin" / "nvcc.arguments").read_text()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_the_toolkit_of_cudacxx_is_not_mixed_with_another(configure, tmp_path):
    other = script(tmp_path / "lib" / "libcudart_static.a", "")
    _, facts = configure(
        f"-DCMAKE_PREFIX_PATH={tmp_path}",
        CUDACXX=shutil.which("nvcc"),
        CUDA_PATH=str(tmp_path),
        CUDAARCHS="80;90-virtual",
    )
    assert re.search(r'kCudaVersion = "1\d\.\d+"', facts)
    assert 'kCudaArchitectures = "80"' in facts
    cache = (tmp_path / "build" / "CMakeCache.txt").read_text()
    assert "libcudart_static.a" in cache
    assert str(other) not in cache
    assert str(tmp_path / "bin" / "nvcc") not in cache
