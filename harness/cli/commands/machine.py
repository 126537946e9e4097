"""Looking after the machine: `harness setup`, `doctor` and `clean`."""

from __future__ import annotations

import argparse

from harness.cli import exit_codes

REBUILDABLE_CACHES = ["prepared", "repositories"]


def register(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    setup = commands.add_parser("setup", help="make the base image now, not on first use")
    setup.set_defaults(handler=_setup)
    doctor = commands.add_parser("doctor", help="check the engine, images, disk and keys")
    doctor.set_defaults(handler=_doctor)
    clean = commands.add_parser("clean", help="remove what killed sweeps left in the engine")
    clean.add_argument(
        "--all", action="store_true", help="also cached images, agent installs and generated cases"
    )
    clean.set_defaults(handler=_clean)


def _setup(_: argparse.Namespace) -> int:
    import asyncio

    from harness.sandbox.docker.base_image import ensure_base_image
    from harness.sandbox.docker.engine import connect
    from harness.sandbox.toolkit import ensure_toolkit

    async def setup() -> None:
        async with connect() as engine:
            await ensure_base_image(engine, platform=engine.platform)
            await ensure_toolkit(engine)

    asyncio.run(setup())
    return exit_codes.OK


def _doctor(_: argparse.Namespace) -> int:
    import asyncio

    from harness.cli.doctor import examine

    findings = asyncio.run(examine())
    for verdict, text in findings:
        print(f"{verdict:8}{text}")
    return exit_codes.FAILED if any(verdict == "PROBLEM" for verdict, _ in findings) else exit_codes.OK


def _clean(args: argparse.Namespace) -> int:
    import asyncio
    import shutil

    from harness.locations import cache
    from harness.sandbox.docker.engine import connect

    async def clean() -> None:
        async with connect() as engine:
            print(f"Removed {engine.cleared} containers and images that dead sweeps had left.")
            if args.all:
                print(f"Removed {await engine.clear_caches()} cached images and volumes.")
                for name in REBUILDABLE_CACHES:
                    shutil.rmtree(cache(name))

    asyncio.run(clean())
    return exit_codes.OK
