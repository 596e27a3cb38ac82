"""Run benchmarks, print a table and write JSON: `python -m benchmarks [NAME...]`."""

import argparse
import json
import platform
import tempfile
from dataclasses import asdict
from importlib import import_module, metadata
from pathlib import Path

import psutil
import torch

from benchmarks.measure import Bench

NAMES = [
    "extraction",
    "decoding",
    "film",
    "subtitles",
    "precision",
    "startup",
    "memory",
    "reads",
    "scale",
    "costs",
    "training",
    "search",
    "significance",
    "seeds",
    "scoring",
    "report",
    "stand_ins",
]
SLOW = ["encoders", "overhead", "models", "pretrained", "vlm"]  # only when named


def machine(device):
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return {
        "cpu": names[0] if names else platform.processor(),
        "cores": psutil.cpu_count(),
        "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("torch", "torchvision", "av", "zarr")},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"of {', '.join(NAMES + SLOW)}")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    described = machine(arguments.device)
    print(", ".join(f"{key} {value}" for key, value in described.items() if value), end="\n\n")
    print("| Work | Unit | vidmt | Baseline | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in arguments.names:
        rows = []
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), arguments.device, arguments.repeats)
            for row in import_module(f"benchmarks.{name}").measure(bench):
                print("| " + " | ".join(row.cells()) + " |", flush=True)
                rows.append(asdict(row) | {"ratio": row.ratio})
        report = {"machine": described, "rows": rows}
        (arguments.out / f"{name}.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
