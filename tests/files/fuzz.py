"""Reads damaged copies of the samples, under caps: `python -m files.fuzz CASES SEED`.

Each must give points, or a ValueError that names the file.
"""

import faulthandler
import random
import re
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import pointkit
from files.samples import of_every_format

SECONDS_FOR_A_FILE = 20
SPARE_BYTES = 1 << 30
WORDS = [b"", b"0", b"-1", b"1e99", b"nan", b"4294967295", b"9" * 30, b"list", b"\n", b"1.5", b"#"]


def damaged(content, rng):
    at, data = rng.randrange(len(content) + 1), bytearray(content)
    words = [*re.finditer(rb"[\w.]+", content)]
    match rng.randrange(7):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + rng.randint(1, 9)]
        case 2:
            data[at : at + 4] = rng.choice([b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4)])
        case 3 if words:
            start, end = rng.choice(words).span()
            data[start:end] = rng.choice([*WORDS, rng.choice(words)[0]])
        case 4:
            lines = content.split(b"\n")
            lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
            data = b"\n".join(lines)
        case _ if at < len(data):
            data[at] ^= 1 << rng.randrange(8)
    return bytes(data)


def main(cases, seed):
    samples, refused = sorted(of_every_format().items()), 0
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + SPARE_BYTES,) * 2)
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        for case in range(cases):
            rng = random.Random(f"{seed} {case}")
            name, content = rng.choice(samples)
            for _ in range(rng.randint(1, 3)):
                content = damaged(content, rng)
            (path := Path(folder, name)).write_bytes(content)
            faulthandler.dump_traceback_later(SECONDS_FOR_A_FILE, exit=True)
            try:
                pointkit.read_points(path, samples=case % 2 * 9)
            except Exception as error:
                if type(error) is not ValueError or not str(error).startswith(str(path)):
                    raise AssertionError(f"case {case}, of {name}") from error
                refused += 1
    print(f"{cases - refused} read, {refused} refused")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
