"""Install conda-forge packages into a folder: `python conda.py FOLDER SPEC...`.

This is a script of its own because the Makefile also runs it, on whatever Python the system has, to get a
newer one.
"""

import argparse
import asyncio
import os

import rattler


async def install(options: argparse.Namespace) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], options.specs, virtual_packages=machine)
    # Older releases of rattler, which older Pythons get, lack this parameter.
    moved = {"alternative_target_prefix": options.runs_at} if options.runs_at else {}
    await rattler.install(records, options.folder, **moved)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--runs-at", help="the path that the folder will have inside an image")
    asyncio.run(install(parser.parse_args()))
    # rattler's native threads now and then crash an interpreter that is shutting down.
    os._exit(0)
