"""Checks the PTX that a build has kept: `python check_kernels.py FOLDER ARCHITECTURE...`.

Our own kernels must not fuse a multiplication with an addition, which would change the bits of a
distance, and must not spill registers. CUB's are not ours to tune.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

OURS = "_ZN8pointkit"
# ptxas may fuse operations that name no rounding.
FUSED = re.compile(r"\b(?:(?:fma|mad)\.[\w.]*|mul\.(?:ftz\.)?)f(?:32|64)\b")


def fused(ptx):
    """Also in functions that kernels call."""
    functions = re.split(r"\.(?:entry|func)\b", ptx.read_text())[1:]
    return [
        f"{ptx.name}: {found[0]} in {name[0]}"
        for body in functions
        if (name := re.match(rf"[^{{]*?{OURS}\w+", body)) and (found := FUSED.search(body))
    ]


def spills(ptx, architecture):
    """The bytes that each of our kernels spills."""
    command = ["ptxas", "--verbose", f"--gpu-name=sm_{architecture}", ptx, "-o", "/dev/null"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    found = re.findall(rf"properties for ({OURS}\w+)\n.* (\d+) bytes spill stores", report)
    return [(f"{name} on {architecture}", int(count)) for name, count in found]


def main(folder, *architectures):
    files = sorted(Path(folder).glob("*.ptx"))
    with ThreadPoolExecutor(2) as pool:
        reports = pool.map(lambda job: spills(*job), product(files, architectures))
        kernels = [kernel for report in reports for kernel in report]
    faults = [fault for file in files for fault in fused(file)]
    faults += [f"{name} spills {count} bytes" for name, count in kernels if count]
    if faults or not kernels:
        sys.exit("\n".join(faults) or f"no kernel of ours in {folder}")
    print(f"{len(kernels) // len(architectures)} kernels: none fuses or spills")


if __name__ == "__main__":
    main(*sys.argv[1:])
