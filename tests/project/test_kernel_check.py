import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")

TOOL = Path(__file__).parents[2] / "tools" / "check_kernels.py"
FUSABLE = "__global__ void f(float* x) { x[0] = x[1] * x[2] + x[3]; }"
CROWDED = """
__global__ void __launch_bounds__(1024, 2) f(volatile float* x) {
  float kept[64];
  for (int i = 0; i < 64; ++i) kept[i] = x[i];
  for (int i = 0; i < 64; ++i) x[i] = kept[63 - i];
}"""


@pytest.mark.parametrize(
    ("code", "fuses", "fault"),
    [
        (f"namespace pointkit {{ {FUSABLE} }} namespace cub {{ {CROWDED} }}", "false", ""),
        (f"namespace pointkit {{ {FUSABLE} }}", "true", "fma.rn.f32 in"),
        (f"namespace pointkit {{ {CROWDED} }}", "false", "on 90 spills"),
        (f"namespace cub {{ {FUSABLE} }}", "false", "no kernel of ours"),
    ],
    ids=["sound", "fused", "spilling", "missing"],
)
def test_the_check_of_kernels_finds_faults_of_ours_alone(tmp_path, code, fuses, fault):
    (tmp_path / "a.cu").write_text(code)
    subprocess.run(
        ["nvcc", "-ptx", "-arch=compute_80", f"--fmad={fuses}", "a.cu"], cwd=tmp_path, check=True
    )
    finished = subprocess.run(
        [sys.executable, TOOL, tmp_path, "90"], capture_output=True, text=True
    )
    assert finished.returncode == bool(fault)
    assert fault in finished.stderr
