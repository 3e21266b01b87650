"""Commands that inspect, serve or export a network: `inspect`, `engine` and `export`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agents.cli.base import Command, add_game_options, force_option, json_option, print_text
from agents.utils.textfiles import iterate_lines

if TYPE_CHECKING:
    from agents.interactive.network_summary import NetworkSummary


@click.command(cls=Command, epilog="dropfour inspect runs/a/latest.net")
@click.argument("file", type=click.Path())
@json_option
def inspect(file: str, as_json: bool) -> None:
    """Show a network's layers and weights, and whether it can play."""
    import nnet
    from agents.interactive.json_records import serialise_network_summary
    from agents.interactive.network_summary import summarise_network
    from agents.players.specs import resolve_network_file

    summary = summarise_network(nnet.load(resolve_network_file(file)))
    if as_json:
        click.echo(json.dumps(serialise_network_summary(summary)))
    else:
        _print_network_summary(file, summary)


def _print_network_summary(file: str, summary: NetworkSummary) -> None:
    from agents.cli import display
    from agents.value.encodings import BUILT_IN_ENCODINGS

    print_text(
        f"{file}: {summary.input_count} inputs, {len(summary.layers)} layers, "
        f"{summary.weight_count:,} weights"
    )
    table = display.create_table(*summary.layers[0])
    for layer in summary.layers:
        cells = (
            f"{value:.3g}" if isinstance(value, float) else str(value) for value in layer.values()
        )
        table.add_row(*cells)
    display.create_console().print(table)
    metadata = summary.metadata
    if metadata is None:
        print_text(f"It cannot play: {summary.unplayable_reason}.")
    else:
        inputs = BUILT_IN_ENCODINGS.get(metadata.encoding, f"those of {metadata.encoding_file}")
        tactics = "" if metadata.tactics else ", without tactics"
        print_text(f"It can play {metadata.game}{tactics}. Its inputs are {inputs}.")
    for source in summary.outside_sources:
        print_text(f"It learned from {source}.")


@click.command(cls=Command, epilog="echo move 4453 | dropfour engine champion")
@click.argument("agent")
@add_game_options
def engine(agent: str, board: str | None, connect: int | None) -> None:
    """Speak the line protocol on standard input and output. A request's clock caps the search."""
    from agents.cli.inputs import load_agent_and_game
    from agents.players.external.protocol import answer_requests

    player, game = load_agent_and_game(agent, board, connect)
    for reply in answer_requests(iterate_lines(sys.stdin, "standard input"), player, game):
        click.echo(reply)


@click.command(
    cls=Command,
    epilog="dropfour export champion --kaggle submission.py\ndropfour export runs/a --onnx a.onnx",
)
@click.argument("agent")
@click.option("--kaggle", type=click.Path(path_type=Path), help="A ConnectX submission to write.")
@click.option("--onnx", type=click.Path(path_type=Path), help="An ONNX model to write.")
@force_option
def export(agent: str, kaggle: Path | None, onnx: Path | None, force: bool) -> None:
    """Write a network as one self-contained Kaggle submission, or as an ONNX model."""
    from agents.players.export import create_kaggle_submission
    from agents.players.specs import read_network, read_spec
    from agents.utils.errors import require_extra
    from agents.utils.outputs import write_output

    if kaggle and not onnx:
        if kaggle.suffix.lower() != ".py":
            raise click.BadParameter(f"{kaggle} must end in .py", param_hint="--kaggle")
        output_path = kaggle
        file_type = "Kaggle export"
        content = create_kaggle_submission(read_spec(agent)).encode()
    elif onnx and not kaggle:
        with require_extra("onnx", "--onnx needs the onnx package"):
            from nnet.onnx_format import to_onnx
        output_path = onnx
        file_type = "ONNX export"
        content = to_onnx(read_network(agent)).SerializeToString()
    else:
        raise click.UsageError("give either --kaggle FILE or --onnx FILE")
    write_output(output_path, content, file_type, force)
    print_text(f"Wrote {output_path}")
