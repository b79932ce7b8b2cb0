"""Real one-node Kubernetes clusters with Ray, without Docker and with no link to the outside."""

import argparse
import os
import sys

from e2e.sandbox.deployment import deploy_operator
from e2e.sandbox.images import ray_image
from e2e.sandbox.processes import SandboxError
from e2e.sandbox.sandbox import DEFAULT_MEMORY_GIB, Sandbox, chosen_name


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="python -m e2e.sandbox", description=__doc__)
    top.add_argument(
        "--name", default=chosen_name(), help="which sandbox (default: $RAYCONTROLLER_SANDBOX, or 'default')"
    )
    commands = top.add_subparsers(dest="action", required=True)
    up = commands.add_parser("up", help="start it, empty")
    up.add_argument(
        "--memory", type=float, default=DEFAULT_MEMORY_GIB, metavar="GIB", help="default: %(default)s"
    )
    commands.add_parser("down", help="stop it and remove all of its state")
    commands.add_parser("list", help="name every sandbox")
    run = commands.add_parser("run", help="run a command inside, such as kubectl; without one, a shell")
    run.add_argument("command", nargs=argparse.REMAINDER)
    deploy = commands.add_parser("deploy", help="build the operator's image and roll it out")
    deploy.add_argument("--replicas", type=int, default=2, help="default: %(default)s")
    ray = commands.add_parser("load-ray", help="build and load rayproject/ray:VERSION")
    ray.add_argument("version")
    return top


def main(options: argparse.Namespace) -> None:
    sandbox = Sandbox(options.name)
    match options.action:
        case "up":
            sandbox.up(memory_gib=options.memory)
        case "down":
            sandbox.down()
        case "list":
            for each in Sandbox.all():
                print(each.name, "running" if each.running else "stopped", each.directory, sep="\t")
        case "run":
            command = sandbox.command(*options.command or ["bash"])
            os.execvp(command[0], command)
        case "deploy":
            deploy_operator(sandbox, options.replicas)
        case "load-ray":
            sandbox.load(ray_image(options.version))


if __name__ == "__main__":
    try:
        main(parser().parse_args())
    except SandboxError as error:
        sys.exit(str(error))
