"""Which GPUs an engine can give to containers."""

import os

from harness.errors import BadInput
from harness.sandbox.container import Blueprint, started
from harness.sandbox.docker.engine import Engine, EngineRefused
from harness.sandbox.docker.images import ensure_image
from harness.tasks.build import BuildSettings
from harness.tasks.task import Resources

CHOICE = "CUDA_VISIBLE_DEVICES"


async def gpu_ids(engine: Engine, build: BuildSettings) -> list[str]:
    """Asked of a container, since the engine may be another machine's."""
    if engine.is_on_this_machine and CHOICE in os.environ:
        named = (one.strip() for one in os.environ[CHOICE].split(","))
        return list(dict.fromkeys(one for one in named if one and one != "-1"))
    image = await ensure_image(engine, None, build)
    try:
        async with started(
            engine, Blueprint(image, "/", resources=Resources(gpus=1), gpu_ids=["all"])
        ) as one:
            listed = await one.run("nvidia-smi -L", timeout_s=60)
    except EngineRefused as refusal:
        raise BadInput(
            f"a task asks for a GPU, and {refusal}\n"
            "Install NVIDIA's container toolkit on the engine's machine, or set resources.gpus=0."
        ) from None
    return [
        str(number) for number in range(sum(line.startswith("GPU ") for line in listed.output.split("\n")))
    ]
