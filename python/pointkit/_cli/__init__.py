"""The `pointkit` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import pointkit
from pointkit._cli.demo import run_demo


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pointkit", description=pointkit.__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "take two LiDAR sweeps through the five core operators, and align them"
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument(
        "scan",
        nargs="?",
        type=Path,
        metavar="SCAN",
        help="a KITTI .bin or an .npy file, in metres with z up (default: a generated street)",
    )
    demo.add_argument(
        "next_scan",
        nargs="?",
        type=Path,
        metavar="NEXT_SCAN",
        help="the sweep to align it to (default: the same scene, moved by a known offset)",
    )
    demo.add_argument(
        "--bin-columns",
        type=int,
        metavar="N",
        help="float32 columns of a .bin file (default: 4, or 5 for .pcd.bin)",
    )
    commands.add_parser("info", help="print the version, instruction sets and threads, as JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        if arguments.command == "info":
            print(json.dumps(pointkit.build_info(), indent=2))
        else:
            run_demo(arguments.scan, arguments.next_scan, arguments.bin_columns)
    except (OSError, ValueError, MemoryError) as error:
        print(f"pointkit: {error}", file=sys.stderr)
        return 1
    return 0
