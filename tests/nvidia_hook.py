"""Stands in for NVIDIA's container hook: gives a container an `nvidia-smi` that lists the GPUs it got."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    config = json.loads(Path(json.load(sys.stdin)["bundle"], "config.json").read_text())
    given = dict(line.partition("=")[::2] for line in config["process"]["env"])["NVIDIA_VISIBLE_DEVICES"]
    devices = ["0", "1"] if given == "all" else given.split(",")
    lines = [f"echo 'GPU {at}: Made up (UUID: GPU-{device})'" for at, device in enumerate(devices)]
    program = Path(config["root"]["path"], "usr/bin/nvidia-smi")
    program.write_text("\n".join(["#!/bin/sh", *lines]))
    program.chmod(0o755)
