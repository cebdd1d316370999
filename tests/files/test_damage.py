"""A damaged file is a quick error that names it, and hurts nothing else."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pointkit
from files.samples import las, of_every_format
from support import output_of

CAPPED = """
import resource, laspy, pointkit
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + (40 << 20),) * 2)
try:
    pointkit.read_points({path!r})
except (ValueError, MemoryError) as error:
    print(repr(error))
"""


def test_fuzzed_files_are_read_or_refused():
    command = [sys.executable, "-m", "files.fuzz", "6000", "0"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert min(map(int, re.findall(r"\d+", printed))) > 500


@pytest.mark.parametrize("name", sorted(of_every_format().keys() - {"a.obj", "a.csv"}))
def test_a_file_that_is_cut_anywhere_is_refused(read, name):
    content = of_every_format()[name]
    # A cut inside the last number or name cannot be seen, nor one in the last bytes of a LAZ table.
    for size in range(0, len(content) - 8, 3):
        with pytest.raises(ValueError, match=name):
            read(name, content[:size], samples=1)


def patched(content, place, layout, value):
    data = bytearray(content)
    struct.pack_into(layout, data, place, value)
    return bytes(data)


@pytest.mark.parametrize("point_format", [3, 7])
def test_false_sizes_in_a_las_or_laz_are_named(read, point_format):
    plain, packed = las(point_format), las(point_format, compress=True)
    (start,) = struct.unpack_from("<I", packed, 96)
    (table,) = struct.unpack_from("<q", packed, start)
    count = (107, "<I") if point_format == 3 else (247, "<Q")
    for name, content, cause in [
        ("a.las", patched(plain, 100, "<I", 10**9), "1,000,000,000 records"),
        ("a.las", patched(plain, *count, 8), "promises 8 points, but it holds 40"),
        ("a.las", patched(plain, 131, "<d", 0), "a scale of 0"),
        ("a.laz", patched(packed, start, "<q", table - 99), "table of chunks is missing"),
        ("a.laz", patched(packed, table + 4, "<I", 2**31), "table of chunks is missing"),
        ("a.laz", patched(packed, *count, 0), "0 points"),
        ("a.laz", patched(packed, *count, 10**9), "1,000,000,000 points"),
        ("a.laz", patched(patched(packed[:table], start, "<q", -1), *count, 0), "unfinished"),
    ]:
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            read(name, content)


def test_a_laz_that_was_streamed_or_has_several_chunks_is_whole(read):
    content = las(7, compress=True, count=120_000)
    (start,) = struct.unpack_from("<I", content, 96)
    streamed = patched(content, start, "<q", -1) + content[start : start + 8]
    assert np.array_equal(read("a.laz", streamed), read("a.las", las(7, count=120_000)))


def test_a_flipped_bit_among_compressed_points_is_noticed(read):
    content = bytearray(las(3, compress=True, count=999))
    content[len(content) // 2] ^= 4
    with pytest.raises(ValueError, match=r"a\.laz"):
        read("a.laz", bytes(content))


def test_a_transposed_text_takes_little_memory(tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.random.default_rng(0).random((3, 8192)), "%.4f")
    assert "transpose it" in output_of(CAPPED.format(path=str(tmp_path / "a.xyz")))


@pytest.mark.parametrize("name", ["a.las", "a.ply", "a.npy"])
def test_lack_of_memory_is_not_called_damage(tmp_path, name):
    pointkit.write_points(tmp_path / name, np.zeros((2_000_000, 3)))
    printed = output_of(CAPPED.format(path=str(tmp_path / name)))
    assert re.match(f"MemoryError.*{name}: there is not enough memory", printed)
