"""Short lines, which a detector that weighs letters misreads."""

import pytest

from apitest.system.text_files import read_lines

CHINESE = ["该paddle.abs的梯度\n", "  - 太慢\n", "数x\n"]
WESTERN = ["# café au lait\n", "\xa0\xa0reason:\xa0 5 €\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_reads_as_it_was_written(tmp_path, encoding):
    lines = [*WESTERN, *CHINESE, "é\n", "\u200b\xa0x\u200b\n", "😀\n", "# coding: gbk é\n"]
    (tmp_path / "file").write_bytes("".join(lines).encode(encoding))
    assert list(read_lines(tmp_path / "file", "file")) == lines


def test_each_line_may_have_its_own_encoding(tmp_path):
    saved = [(line, "gbk") for line in CHINESE] + [
        (WESTERN[0], "cp1252"),
        (CHINESE[0], "utf-8"),
        ("\x81 \n", "latin-1"),
    ]
    (tmp_path / "file").write_bytes(b"".join(line.encode(encoding) for line, encoding in saved))
    assert list(read_lines(tmp_path / "file", "file")) == [line for line, _ in saved]
