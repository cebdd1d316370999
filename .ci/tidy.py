"""Runs clang-tidy on every C++ file: `python .ci/tidy.py BUILD_DIR...`."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.cpp", "*.cu"], text=True).split()
    databases = [Path(build, "compile_commands.json").read_text() for build in sys.argv[1:]]
    entries = [entry for database in databases for entry in json.loads(database)]
    # A kernel has an entry for each instruction set. They are one source, so one will do.
    # CUDA files are read as the emulator compiles them.
    one_each = {e["file"]: e for e in entries if not re.search("avx512|nvcc ", e["command"])}
    # OpenMP's and the sanitizers' headers come with the compiler, and not with clang-tidy.
    own = subprocess.check_output(["c++", "-print-file-name=include"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(one_each.values())))
        for name in ("omp.h", "sanitizer"):
            Path(folder, name).symlink_to(Path(own, name))
        flags = [f"-isystem{folder}", f"-I{Path.cwd() / 'include'}", "-D__malloc__(...)="]

        def tidy(file: str) -> int:
            command = ["clang-tidy", "--quiet", "-p", folder, *(f"--extra-arg={f}" for f in flags)]
            return subprocess.run([*command, file]).returncode

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return int(any(list(pool.map(tidy, files))))


if __name__ == "__main__":
    sys.exit(main())
