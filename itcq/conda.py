"""Installs conda-forge packages: `python -m itcq.conda PREFIX SPEC...`."""

import asyncio
import os
import shutil
import sys

import rattler


async def install(prefix: str, specs: list[str]) -> None:
    shutil.rmtree(prefix, ignore_errors=True)  # What a killed installation left.
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], sys.argv[2:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
