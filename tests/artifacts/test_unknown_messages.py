"""Messages that no installable framework writes: Paddle's old trainer config, and huge ones."""

import pickle

import pytest

from unstall.artifacts.formats import read_artifact

MIB = 2**20


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def header(number, length):
    return varint(number << 3 | 2) + varint(length)


def field(number, content):
    return header(number, len(content)) + content


def trainer_config(arguments):
    model = field(1, b"nn") + field(2, field(1, b"word") + field(2, b"data"))
    data = field(1, b"py2") + field(21, b"dataprovider") + field(23, arguments)
    return field(1, model) + field(2, data)


@pytest.mark.parametrize("protocol", [0, 2])
def test_dictionary_in_a_trainer_config(tmp_path, problems_in, protocol):
    dictionary = {f"word{number}": number for number in range(100_000)}
    path = tmp_path / "config.bin"
    path.write_bytes(trainer_config(pickle.dumps({"dictionary": dictionary}, protocol)))

    [(name, problem)] = problems_in(path).items()

    assert name == "field 2.23"
    assert "pickled objects" in problem.message
    assert "file's name" in problem.help


def test_file_name_in_a_trainer_config(tmp_path, problems_in):
    path = tmp_path / "config.bin"
    path.write_bytes(trainer_config(pickle.dumps({"dictionary": "dict.txt"})))
    assert problems_in(path) == {}


def test_long_list_of_strings(tmp_path, problems_in):
    words = b"".join(field(1, b"word%d" % number) for number in range(120_000))
    path = tmp_path / "config.bin"
    path.write_bytes(field(3, words))

    assert "120,000" in problems_in(path)["field 3.1"].message


def test_text_is_not_mistaken_for_fields(tmp_path, part_at):
    # "x" is also the tag of a number field.
    path = tmp_path / "config.bin"
    path.write_bytes(trainer_config(b"x" * 2 * MIB))
    assert part_at(path, "field 2", "field 2.23").kind == "text"


@pytest.mark.parametrize(
    ("mebibytes", "expected"),
    [
        (63, None),
        (65, "past the 64 MiB"),
        (1900, "93% of protobuf's 2 GiB limit"),
        (2100, "past protobuf's 2 GiB limit"),
    ],
)
def test_size_limits(tmp_path, mebibytes, expected):
    path = tmp_path / "sparse.bin"
    with path.open("wb") as file:
        file.truncate(file.write(header(4, mebibytes * MIB)) + mebibytes * MIB)

    messages = [problem.message for problem in read_artifact(path).problems]

    assert len(messages) == (expected is not None)
    assert all(expected in message and "`field 4`" in message for message in messages)
