"""Runs clang-tidy on every C++ file: `python .ci/tidy.py BUILD_DIR`."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).split()
    entries = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    # A kernel has an entry for each instruction set. They are one source, so one will do.
    one_each = {entry["file"]: entry for entry in entries if "avx512" not in entry["command"]}
    # omp.h comes with the compiler, and not with clang-tidy.
    omp = Path(
        subprocess.check_output(["c++", "-print-file-name=include/omp.h"], text=True).strip()
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(one_each.values())))
        Path(folder, "omp.h").symlink_to(omp)
        flags = [f"-isystem{folder}", f"-I{Path.cwd() / 'include'}", "-D__malloc__(...)="]

        def tidy(file: str) -> int:
            command = ["clang-tidy", "--quiet", "-p", folder, *(f"--extra-arg={f}" for f in flags)]
            return subprocess.run([*command, file]).returncode

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return int(any(list(pool.map(tidy, files))))


if __name__ == "__main__":
    sys.exit(main())
