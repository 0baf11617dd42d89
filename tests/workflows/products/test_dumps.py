import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from knowledge.entries import Entry
from tests.support import SAMPLES, needs_samples, write
from tests.workflows.saving import SAVINGS, zipped
from workflows.errors import InputError
from workflows.files.context import ReadContext
from workflows.products.knowledge import open_knowledge
from workflows.products.readers.dumps import Dump

ENTRIES = [Entry('"1+8"广场', '一个"广场", 很大'), Entry("苹果（果实）", "水果")]


def parquet():
    sink = io.BytesIO()
    pq.write_table(pa.table({"Text": [text for _, text in ENTRIES], "entity": [name for name, _ in ENTRIES]}), sink)
    return sink.getvalue()


TEXT_FORMS = {
    "triples": '"1+8"广场\t地点\t某处\n"1+8"广场\tBaiduCARD\t一个"广场", 很大\n苹果（果实）\tBaiduCARD\t水果\n',
    "pairs": '"1+8"广场\t一个"广场", 很大\n苹果（果实）\t水果\n',
    "tsv": 'Entity\tText\n"1+8"广场\t一个"广场", 很大\n苹果（果实）\t水果\n',
    "csv": 'id,text,entity\n1,"一个""广场"", 很大","""1+8""广场"\n2,水果,苹果（果实）\n',
    "ownthink": '实体,属性,值\n"""1+8""广场",描述,"一个""广场"", 很大"\n'
    "苹果（果实）,标签,食物\n苹果（果实）,描述,水果\n",
    "jsonl": "".join(json.dumps(entry._asdict()) + "\n" for entry in ENTRIES),
}
FORMS = {
    **{name: text.encode() for name, text in TEXT_FORMS.items()},
    **{f"{name} from Windows": f"\ufeff{text}".replace("\n", "\r\n\r\n").encode() for name, text in TEXT_FORMS.items()},
    **{f"{name} in {code}": text.encode(code) for name, text in TEXT_FORMS.items() for code in ("gbk", "utf-16")},
    "parquet": parquet(),
    "xlsx": SAVINGS["xlsx"]([Entry._fields, *ENTRIES]),
}
PACKINGS = {"plain": bytes, "gzip": gzip.compress, "zip": lambda content: zipped({"a/dump": content, "README": "hi"})}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_store(tmp_path, form, packing):
    (tmp_path / "dump").write_bytes(PACKINGS[packing](FORMS[form]))
    store = open_knowledge(str(tmp_path / "dump"))
    assert store.lookup(['"1+8"广场', "苹果"]) == {'"1+8"广场': ENTRIES[:1], "苹果": ENTRIES[1:]}
    assert store.info.entities == 2


def test_aliases_come_from_the_flag_the_archive_or_the_folder(tmp_path):
    def aliases(path, given=None):
        return list(Dump.find(str(path), given and str(given), ReadContext()).aliases())

    dump = write(tmp_path / "dump", "a\tb")
    assert aliases(dump) == []
    write(tmp_path / "m2e.txt", "beside\ta")
    (tmp_path / "both.zip").write_bytes(zipped({"m2e.txt": "inside\ta", "baike_triples.txt": "a\tb"}))
    assert aliases(dump) == [("beside", "a")]
    assert aliases(tmp_path / "both.zip") == [("inside", "a")]
    assert aliases(dump, write(tmp_path / "other", "given\ta")) == [("given", "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\tBaiduCARD\tb\n\nbroken\n", "line 3: found 1 tab-separated field"),
        (b"a\tb\na\tb\tc\n", "line 2: found 3 tab-separated field"),
        (b"entity,text\na,b\nc\n", "line 3: found 1 field"),
        (b'entity,text\na,"b\n', "line 2: .*quotes"),
        (b'{"entity": "a", "text": "b"}\n[]\n', "line 2: expected a JSON object"),
        ("苹果\t水果\n".encode() + b"a\t\xff", "line 2: the line has bytes"),
        (b"a\tBaiduTAG\tb\n", "has no abstracts"),
        (b"", "has no abstracts"),
        (gzip.compress(b"a\tb\n" * 99)[:-9], "cannot be unpacked"),
        (zipped({"a": "a\tb"})[:-9], "cannot be unpacked"),
        (zipped({"m2e.txt": "a\tb"}), "only aliases"),
    ],
    ids=range(11),
)
def test_a_bad_dump_is_named_and_leaves_no_store(tmp_path, home, content, message):
    (tmp_path / "dump").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_knowledge(str(tmp_path / "dump"))
    assert not list(home.rglob("*.sqlite"))


@needs_samples
def test_the_real_sample():
    assert open_knowledge(str(SAMPLES / "knowledge/baike_triples.txt")).info.entities == 908
