"""Whatever the bytes, `check` gives a result or a message."""

import gzip
import io
import json
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, write_log
from tests.workflows.news.test_click_logs import EVENTS, own_log
from tests.workflows.products.test_catalogues import TABLE
from tests.workflows.saving import SAVINGS, zipped
from workflows.commands.check import check_data, check_knowledge
from workflows.errors import InputError
from workflows.files.context import ReadContext

MIND = [["1", "U1", "11/9/2019 1:00:00 PM", "NA", "007-1 NA-0"]] * 2
TABLES = {
    "kobe": [TABLE],
    "nrms": [EVENTS, MIND],
    "knowledge": [[["entity", "text"], ["a", "b"]], [["a", "BaiduCARD", "b"]] * 2],
}
SPLINTERS = [
    b'"',
    b"\n",
    b"\r",
    b"\t",
    b",",
    b"\0",
    b"\xff",
    b"{",
    b"[",
    b"]",
    b"title",
    b"\xff\xfe",
    b"PAR1",
    b"<p",
    b" ",
]


def damaged(kind):
    whole = st.sampled_from([save(table) for table in TABLES[kind] for save in SAVINGS.values()])
    noise = st.lists(st.sampled_from(SPLINTERS) | st.binary(max_size=4), max_size=8).map(b"".join)

    def spliced(content, at, length, splinters):
        return content[: at % len(content)] + splinters + content[at % len(content) + length :]

    return noise | st.builds(spliced, whole, st.integers(0, 10**4), st.sampled_from([0, 1, 9, 10**5]), noise)


@pytest.mark.parametrize("kind", TABLES)
@given(st.data())
@pytest.mark.slow
def test_arbitrary_bytes_give_a_result_or_a_message(tmp_path_factory, kind, data):
    path = own_log(tmp_path_factory.mktemp("damaged"), EVENTS) / "Events.dat"
    path.write_bytes(data.draw(damaged(kind)))
    with suppress(InputError):
        if kind == "knowledge":
            checked = check_knowledge(str(path), ReadContext())
        else:
            checked = check_data(kind, [str(path)], None, None, [], ReadContext())
        assert checked.rows > 0 or "fail" in (finding.status for finding in checked.findings)


def repeated_value(length, rows):
    texts = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), ["a" * length])
    pq.write_table(pa.table({"title": texts, "desc": texts}), sink := io.BytesIO(), store_schema=False)
    return sink.getvalue()


MEGABYTE = 2**20
PAST_THE_LIMITS = {
    "line": (lambda: b"title,desc\n" + b"a" * 60 * MEGABYTE, "line 2: the line is longer than 4,194,304 bytes"),
    "JSON item": (lambda: b'[{"title": "' + b"a" * 60 * MEGABYTE, "item 1: it is longer than"),
    "JSON nesting": (lambda: b"[" * MEGABYTE, "deeper than 64 levels"),
    "JSON Lines nesting": (
        lambda: b'{"title": "a", "desc": "b"}\n{"title": ' + b"[" * MEGABYTE,
        "line 2: the JSON nests deeper",
    ),
    "gzip": (lambda: gzip.compress(b"a\n" * 4 * MEGABYTE) * 500, "unpacks to more than"),
    "zip": (lambda: zipped({"a.csv": b"a\n" * 40 * MEGABYTE}), "unpacks to more than"),
    "xlsx": (lambda: zipped({"xl/workbook.xml": b" " * 80 * MEGABYTE}), "unpacks to more than"),
    "Parquet": (lambda: repeated_value(100_000, 100_000), "unpacks to more than"),
}
_CAPPED = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31,) * 2); import workflows.cli as c; c.main()"


@pytest.mark.parametrize("limit", PAST_THE_LIMITS)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(tmp_path, home, limit):
    content, message = PAST_THE_LIMITS[limit]
    (tmp_path / "file").write_bytes(content())
    done = subprocess.run(
        [sys.executable, "-c", _CAPPED, "check", "kobe", tmp_path / "file", "--json"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        env={"COPYDESK_HOME": home, "POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"},
    )
    assert done.returncode in (1, 2), done.stderr  # A signal would give a negative one.
    assert message in json.loads(done.stdout)["errors"][0]
    assert not list(home.rglob("*.part"))


def test_empty_cells_in_a_sheets_far_corners_cost_nothing(cli, tmp_path, home):
    book = openpyxl.Workbook()
    for row in (["title", "desc"], ["cap", "A cap."], ["hat", "A hat."]):
        book.active.append(row)
    for corner in ("XFD1", "A1048576"):
        book.active[corner].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "shop.xlsx")
    assert cli("check", "kobe", tmp_path / "shop.xlsx", "--json").json()["rows"] == 2
    assert sum(file.stat().st_size for file in home.rglob("*")) < MEGABYTE


def test_too_many_candidates(cli, tmp_path):
    mind = write_log(tmp_path / "mind", [("", "a-0 " * 10_001)], {"a": "a"})
    own = own_log(tmp_path, [EVENTS[0], *(["u", number, "2025-03-14", 0, "i"] for number in range(10_001))])
    for log in (mind, own):
        assert "10,001 candidates, and the limit is 10,000" in cli("check", "nrms", log, "--json").out
