import importlib
import os
import platform
from pathlib import Path

import click

SECTIONS = (
    *("network", "environments", "training", "replicas", "commands", "calls"),
    *("tournaments", "solver", "models", "strength", "games", "playing"),
)
LONG_SECTIONS = ("long_run",)


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS + LONG_SECTIONS))
@click.option(
    "--solved",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of solved positions to use instead of the bundled suite.",
)
def main(sections: tuple[str, ...], solved: Path | None) -> None:
    """Print the named sections, or all but long_run. Peers that are not installed are skipped."""
    for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(variable, None)
    from benchmarks import tools

    tools.solved_directory = solved or tools.solved_directory
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"benchmarks.{name}").run()


if __name__ == "__main__":
    main()
