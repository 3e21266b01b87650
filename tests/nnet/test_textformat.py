import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnet
from nnet import Layer, Network, atomic, textformat

EXAMPLE = "2 1 1 10 1 1 L 2 2 3 1 1 0.5 -0.5 0.25 1 L 2 1 0 0 0 2 -1 \n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("nets") / "a.net"


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        "\ufeff" + EXAMPLE,
        EXAMPLE.replace(" ", "\r\n"),
        EXAMPLE.replace(" ", "\t"),
        EXAMPLE.replace(" ", "\u00a0"),
        EXAMPLE.replace(".", ","),
        EXAMPLE.replace("0.25", "2.5E-01").replace("-0.5", "-5e-1"),
        EXAMPLE.lower(),
        "\n\n" + EXAMPLE.strip(),
    ],
)
def test_syntax_variants_round_trip(path, text):
    path.write_bytes(text.encode())
    network = nnet.load(path)
    assert network.predict([1, 2]) == pytest.approx([2 * np.tanh(-0.5) - np.tanh(2.25)])
    nnet.save(network, path)
    assert path.read_bytes() == EXAMPLE.encode()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "the file is empty"),
        ("<html>", "not a network file"),
        ("2 1 1 10", "header: truncated"),
        (EXAMPLE[:-5], "layer 2 of 2: truncated: expected 2 weights, found 1"),
        (EXAMPLE + "7", "layer 2 of 2: extra tokens"),
        (EXAMPLE + "L", "extra tokens follow"),
        (EXAMPLE.replace("L 2 1", "L 3 1"), "layer 2 of 2: it takes 3 inputs, but 2 come"),
        (EXAMPLE.replace("2 1 1", "2 5 1"), "header says 5 outputs"),
        (EXAMPLE.replace("2 2 3", "2 2 14"), "layer 1 of 2: unknown activation code 14"),
        (EXAMPLE.replace("10 1 1", "10 0 1"), "header: slope must be"),
        (EXAMPLE.replace("0.25", "NaN"), "weight 3 is 'NaN'"),
        (EXAMPLE.replace("0.25", "-Infinity"), "weight 3 is '-Infinity'"),
        (EXAMPLE.replace("0.25", "1e999"), "weight 3 is '1e999'"),
        (EXAMPLE.replace("0.25", "1_0"), "weight 3 is '1_0'"),
        ("999999999 999999999 0 1 1 1 L 999999999 999999999 0 0 0 1", "truncated"),
    ],
)
def test_format_error_messages(path, text, message):
    path.write_text(text)
    with pytest.raises(nnet.FormatError, match=message) as caught:
        nnet.load(path)
    assert str(caught.value).startswith(f"{path}: ")


def test_load_rejects_oversized_file(path, monkeypatch):
    monkeypatch.setattr(textformat, "MAX_FILE_BYTES", 10)
    path.write_text(EXAMPLE)
    with pytest.raises(nnet.FormatError, match="past the limit"):
        nnet.load(path)


RANDOM_BYTES = st.binary(max_size=4) | st.text("0123456789 -.eL", max_size=12).map(str.encode)


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 5), RANDOM_BYTES), min_size=1, max_size=3)
)
def test_load_corrupted_file(path, edits):
    data = EXAMPLE.encode()
    for start, length, replacement in edits:
        data = data[:start] + replacement + data[start + length :]
    path.write_bytes(data)
    try:
        result = nnet.load(path)
    except nnet.FormatError as error:
        result = str(error)
    if isinstance(result, str):
        assert len(result.splitlines()) == 1
    else:
        assert np.isfinite(result.model.weights).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_weights_round_trip_exactly(path, dtype):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(800_000), dtype)
    edge_cases = np.array([0x15AE43FD, 0x95AE43FD, 0x15AE43FE, 0x80000000, 1], np.uint32).view("f4")
    weights = np.append(numbers[np.isfinite(numbers)], edge_cases.astype(dtype))
    nnet.save(Network.from_weights([Layer(1, "isru", 0.1, 1 / 3)], [weights], dtype), path)
    loaded = nnet.load(path, dtype)
    assert loaded.get_weights(0).tobytes() == weights.tobytes()
    assert loaded.layers == (Layer(1, "isru", 0.1, 1 / 3),)


def test_failed_save_keeps_old_file(path, monkeypatch):
    path.write_text(EXAMPLE)
    with pytest.raises(ValueError, match="non-finite"):
        nnet.save(Network.from_weights([Layer(1)], [[[np.nan]]]), path)

    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"a\.net"):
        nnet.save(Network(1, [Layer(1)]), path)
    assert path.read_text() == EXAMPLE
    assert list(path.parent.iterdir()) == [path]


def test_save_retries_on_permission_error(tmp_path, monkeypatch):
    pending_errors = [PermissionError(13, "held open")] * 2
    replace = Path.replace

    def replace_or_fail(source, target):
        if pending_errors:
            raise pending_errors.pop()
        return replace(source, target)

    monkeypatch.setattr(atomic, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(Path, "replace", replace_or_fail)
    nnet.save(nnet.Network(2, [nnet.Layer(1)]), tmp_path / "a.net")
    assert nnet.load(tmp_path / "a.net").inputs == 2


def test_comment_round_trip(tmp_path):
    network = nnet.Network(2, [nnet.Layer(1)], seed=0)
    network.comment = "for 1,5 L\nand more"
    path = tmp_path / "a.net"
    nnet.save(pickle.loads(pickle.dumps(network.copy())), path)
    weights, *comment = path.read_text().splitlines()
    assert comment == ["# for 1,5 L", "# and more"]
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert nnet.load(path).comment == network.comment
    assert nnet.load(path).predict([1, 2]) == network.predict([1, 2])
    path.write_text(f"{weights}\n# a comment\n0.5")
    with pytest.raises(nnet.FormatError, match="'#'"):
        nnet.load(path)
