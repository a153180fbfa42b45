"""Times benchbed beside its peers: `python -m tests.speed [ROW ...]`."""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from benchbed.experiment.machine import hardware
from benchbed.ops.device import choose_device
from tests.speed import gpu
from tests.speed.measure import measure, print_header, print_row
from tests.speed.peers import python_for
from tests.speed.rows import CPU_ROWS, GPU_ROWS
from tests.speed.workload import Workload


def run_side(side, job, folder, workload, options):
    script = Path(__file__).resolve().parent / "sides" / f"with_{side}.py"
    command = [python_for(side, options.peers.resolve()), script, job, folder, options.device]
    finished = measure(command, options.threads, cwd=folder)
    if finished.status:
        sys.exit(f"{side} failed on {job}:\n{finished.err[-3000:]}")
    attempts = json.loads((folder / "attempts.json").read_text())
    for attempt in attempts:
        if attempt["scores"]:
            attempt["quality"] = workload.judge(np.load(attempt["scores"]))
    shown = ((a["seconds"], (a["quality"] or {}).get("recall@20")) for a in attempts)
    print(side, job, *(f"{s:.3f} s ({q and round(q, 4)})" for s, q in shown), file=sys.stderr)
    return attempts


def summarise(row, repeats, with_quality):
    """Medians of each repeat's first attempt that reaches the goal, or else of its last."""
    if not (row.metric and with_quality):
        chosen, quality = [attempts[-1] for attempts in repeats], None
    else:
        chosen = [
            next((a for a in attempts if a["quality"][row.metric] >= (row.goal or 0)), attempts[-1])
            for attempts in repeats
        ]
        quality = median(attempt["quality"][row.metric] for attempt in chosen)
    return median(a["seconds"] for a in chosen), median(a["peak_mb"] for a in chosen), quality


def report(row, results):
    ours, *peers = row.sides
    seconds, memory, quality = summarise(row, results[ours], True)
    peer_seconds, peer_memory, peer_quality = 1, None, None
    for peer in peers:
        is_judged = row.goal is None or peer[1] == ours[1]
        peer_seconds, peer_memory, peer_quality = summarise(row, results[peer], is_judged)
    ratio = peer_seconds * row.peer_times / seconds
    good = quality is None or quality >= (row.goal or peer_quality - row.slack)
    qualities = " / ".join(f"{q:.4f}" for q in (quality, peer_quality) if q is not None)
    print_row(
        row.work,
        row.peer or "",
        f"{seconds:.3g} / {peer_seconds * row.peer_times:.3g}",
        " / ".join(f"{mb:.0f}" for mb in (memory, peer_memory) if mb and memory),
        qualities and f"{row.metric} {qualities}",
        f"**{ratio:.3g}**",
        f"{row.target:g}",
        "met" if good and ratio >= row.target else "missed",
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.speed", description=__doc__)
    known = {row.name: row for row in CPU_ROWS + GPU_ROWS}
    parser.add_argument("rows", nargs="*", help=f"all of the device's, or some of {list(known)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="their environments")
    options = parser.parse_args()
    device = choose_device(options.device)
    if unknown := set(options.rows) - set(known):
        parser.error(f"no row is called {unknown.pop()}")
    usual = CPU_ROWS if device.type == "cpu" else GPU_ROWS
    rows, results = [known[name] for name in options.rows] or usual, defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        workload = Workload(folder, {row.peer for row in rows})
        for repeat in range(options.repeats):
            sides = (side for row in rows if not (row.once and repeat) for side in row.sides)
            for side in dict.fromkeys(sides):
                results[side].append(run_side(*side, folder, workload, options))
        print(hardware(device) | {"threads": options.threads})
        print_header(
            "Work", "Peer", "Seconds, ours / peer", "Peak MB", "Quality", "Ratio", "Target", ""
        )
        for row in rows:
            report(row, results)
        if device.type != "cpu" and not options.rows:
            gpu.report(options.device)


main()
