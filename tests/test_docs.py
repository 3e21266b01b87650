"""Run the manual's examples, and check its links and reference tables against the code.

The fenced blocks of a page run in order, in one directory and one Python namespace:

- `console`: each `$ COMMAND` runs, and must print the lines below it. Output that starts with
  `Error:` is compared with standard error, and the command must exit with status 2.
- `sh`: each line is a command that must exit with status 0.
- `python`: it is executed, and must print the `text` block that follows it, if there is one. If
  its first line is `# NAME.py`, it is written to that file instead.

In expected output, `...` matches any text, and the width of white space and of table rules is
ignored. `<!-- decimals vary -->` or `<!-- numbers vary -->` on the line before a block masks those
numbers, for timings and for results that depend on floating-point rounding.

Indented `dropfour` commands are slow or interactive, so they are parsed but not run.
"""

import contextlib
import io
import os
import re
import shlex
import sysconfig
from pathlib import Path
from typing import NamedTuple

import click
import pytest

from agents.cli.main import dropfour

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCED_BLOCK = re.compile(r"^(?:<!-- (\w+) vary -->\n)?```(\w+)\n(.*?)^```$", re.DOTALL | re.M)
NUMBER_PATTERNS = {"decimals": r"[-+]?\d+\.\d+", "numbers": r"[-+]?\d[\d,]*(\.\d+)?"}
USAGE_ERROR_STATUS = 2


class Block(NamedTuple):
    varying_numbers: str  # A key of NUMBER_PATTERNS, or "".
    language: str
    text: str


def read_page(page):
    return page.read_text("utf-8")


def parse_blocks(page):
    return [Block(*groups) for groups in FENCED_BLOCK.findall(read_page(page))]


def find_indented_commands(page):
    prose = FENCED_BLOCK.sub("", read_page(page))
    return re.findall(r"^    (?:.* run |.* \| (?=dropfour ))?(dropfour .*)", prose, re.M)


def parametrize_pages(predicate):
    pages = [pytest.param(page, id=page.name) for page in PAGES if predicate(page)]
    return pytest.mark.parametrize("page", pages)


def normalise_output(text, varying_numbers):
    if varying_numbers:
        text = re.sub(NUMBER_PATTERNS[varying_numbers], "#", text)
    lines = re.sub("─+", "─", text).strip().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines)


def match_output(expected, actual, varying_numbers=""):
    literals = normalise_output(expected, varying_numbers).split("...")
    pattern = ".*".join(map(re.escape, literals))
    return bool(re.fullmatch(pattern, normalise_output(actual, varying_numbers), re.DOTALL))


def assert_output_matches(example, expected, actual, varying_numbers):
    message = f"{example}\n--- documented:\n{expected}\n--- actual:\n{actual}"
    assert match_output(expected, actual, varying_numbers), message


def run_example_command(cli, command, status=0):
    """Run `[printf TEXT | or echo TEXT |] dropfour ...` or `cat FILE`, and return its output."""
    words, stdin = shlex.split(command, comments=True), ""
    if words[0] == "cat":
        return Path(words[1]).read_text("utf-8")
    if "|" in words:
        pipe_index = words.index("|")
        (producer, *operands), words = words[:pipe_index], words[pipe_index + 1 :]
        text = " ".join(operands)
        stdin = {"echo": text + "\n", "printf": text.replace(r"\n", "\n")}[producer]
    assert words[0] == "dropfour", f"unsupported example command: {command}"
    output, error_lines = cli.run(*words[1:], stdin=stdin, status=status)
    return "\n".join(error_lines) if status else output


def run_console_block(cli, block):
    for example in re.split(r"^\$ ", block.text, flags=re.M)[1:]:
        command, _, expected = example.partition("\n")
        status = USAGE_ERROR_STATUS if expected.startswith("Error:") else 0
        actual = run_example_command(cli, command, status)
        assert_output_matches(command, expected, actual, block.varying_numbers)


def run_python_block(source, page, namespace):
    """Execute `source`, or write it to the file that its first line names. Return its output."""
    if file_header := re.match(r"# (\w+\.py)\n", source):
        Path(file_header[1]).write_text(source, "utf-8")
        return ""
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        exec(compile(source, page.name, "exec"), namespace)
    return stdout.getvalue()


def list_option_names(command):
    options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
    return {name for option in options for name in (*option.opts, *option.secondary_opts)}


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED_BLOCK.sub("", read_page(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def parse_setting_options():
    """The options of the settings that the table in training.md lists."""
    table = read_page(DOCS / "training.md").split("| setting | meaning |")[1].split("\n\n")[0]
    keys = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|([^|]*)", table, re.M)))
    return {"--" + key.replace("_", "-") for key in keys} | {"--no-tactics"}


@pytest.mark.all_validation_points
@parametrize_pages(parse_blocks)
def test_examples_print_documented_output(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)  # For cmd: specs.
    namespace, source, python_output = {}, "", ""
    for block in parse_blocks(page):
        match block.language:
            case "console":
                run_console_block(cli, block)
            case "sh":
                for command in block.text.splitlines():
                    run_example_command(cli, command)
            case "python":
                source, python_output = block.text, run_python_block(block.text, page, namespace)
            case "text":
                assert_output_matches(source, block.text, python_output, block.varying_numbers)
            case language:
                pytest.fail(f"{page.name}: unsupported block language {language!r}")


@pytest.mark.parametrize(
    ("expected", "actual", "varying_numbers", "is_match"),
    [
        ("a  1\n──", "a 1\n────\n", "", True),
        ("a\n...\nd", "a\nb\nc\nd", "", True),
        ("a 1", "a 2", "", False),
        ("a", "a\nb", "", False),
        ("1 in 0.5 s", "1 in 12.25 s", "decimals", True),
        ("1 in 0.5 s", "2 in 0.5 s", "decimals", False),
        ("1 in 0.5 s", "2,000 in 3 s", "numbers", True),
        ("1 game", "1 move", "numbers", False),
    ],
)
def test_match_output(expected, actual, varying_numbers, is_match):
    assert match_output(expected, actual, varying_numbers) == is_match


@parametrize_pages(find_indented_commands)
def test_indented_commands_parse(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for command_line in find_indented_commands(page):
        _, name, *arguments = shlex.split(command_line, comments=True)
        dropfour.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("name", dropfour.commands)
def test_command_reference_lists_all_options(name):
    section = read_page(DOCS / "commands.md").split(f"\n### {name}\n")[1].split("\n#")[0]
    option_cells = "".join(re.findall(r"^(?:\|[^|]*|Shared options:.*)", section, re.M))
    documented = set(re.findall(r"--[a-z][a-z-]*", option_cells))
    if "training.md#settings" in option_cells:
        documented |= parse_setting_options()
    assert documented == list_option_names(dropfour.commands[name])


def test_command_reference_lists_only_existing_commands():
    names = re.findall(r"^### (.*)", read_page(DOCS / "commands.md"), re.M)
    assert sorted(names) == sorted(dropfour.commands)


def test_encodings_page_quotes_example_file():
    source = (DOCS / "examples/threats.py").read_text("utf-8")
    assert source.partition("\n\n")[2] in read_page(DOCS / "encodings.md")


def test_readme_lists_all_pages():
    readme = read_page(ROOT / "README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_doc_links_resolve():
    for page in *PAGES, ROOT / "CHANGELOG.md":
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", read_page(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path} does not exist"
            if anchor:
                assert anchor in list_anchors(target), f"{page.name}: {path} has no #{anchor}"
