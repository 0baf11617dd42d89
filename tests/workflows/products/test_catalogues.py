import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import SAMPLES, needs_samples, write
from tests.workflows.saving import FORMATS, SAVINGS, delimited, opened, read, workbook, zipped
from workflows.errors import InputError
from workflows.files import chunks

TABLE = [
    ["Product ID", "商品名称", "Body (HTML)", "Price"],
    ["007", '12" 披萨盘, 圆形', "<p>很好用；\n不粘 &amp; 耐用</p><p>轻</p><style>p {}</style>", "1,5"],
    ["1234567890123456789", "NA", "size <M> if a < b 🙂", ""],
    ["NA", '"帽子"', "保暖的帽子", "3"],
]
PRODUCTS = [
    {"id": "007", "title": '12" 披萨盘, 圆形', "description": "很好用； 不粘 & 耐用 轻"},
    {"id": "1234567890123456789", "title": "NA", "description": "size <M> if a < b 🙂"},
    {"id": "NA", "title": '"帽子"', "description": "保暖的帽子"},
]


def saved(folder, content, name="catalogue"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_reads_the_same(tmp_path, saving):
    assert read("kobe", saved(tmp_path, SAVINGS[saving](TABLE))) == PRODUCTS


cells = st.text('ab好é ,;"\n\\{', min_size=1, max_size=6).map(lambda text: f"{text}x")


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=25)
@given(st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=6), st.integers(1, 4), st.integers(5, 50))
def test_what_is_written_is_read_back_however_it_is_cut(tmp_path_factory, form, rows, chunk_lines, block_bytes):
    path = saved(tmp_path_factory.mktemp("table"), FORMATS[form]([["title", "description"], *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_LINES", chunk_lines)
        patch.setattr("workflows.storage.BLOCK_BYTES", block_bytes)
        found = read("kobe", path)
    assert [list(product.values()) for product in found] == [[" ".join(cell.split()) for cell in row] for row in rows]


def test_a_folder_a_glob_and_an_archive(tmp_path):
    parts = {"shop/A.CSV": SAVINGS["CSV"](TABLE[:2]), "shop/b.json": SAVINGS["JSON"](TABLE[:1] + TABLE[2:])}
    parts |= {"shop/cap.jpg": b"\xff\xd8", "shop/README.txt": b"Hello", "shop/._A.CSV": b"\0"}
    (tmp_path / "shop").mkdir()
    for name, content in parts.items():
        saved(tmp_path, content, name)
    saved(tmp_path, zipped(parts), "shop.zip")
    for path in ("shop", "shop/*", "s*p/[Ab].*", "shop.zip", "shop.zip/shop"):
        assert read("kobe", tmp_path / path) == PRODUCTS
    assert read("kobe", tmp_path / "shop.zip/shop/*.json") == PRODUCTS[1:]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Café crème", "cp1252"),
        ("Blåbær fra København på øen", "cp1252"),
        ("Men’s “Größe” – 5 €", "cp1252"),
        ("纯棉T恤", "gbk"),
        ("純棉短袖襯衫，顏色很多", "gbk"),
        ("Men’s shirt", "gbk"),
    ],
)
def test_encodings_are_told_apart(tmp_path, text, encoding):
    assert read("kobe", saved(tmp_path, f"title\n{text}\n".encode(encoding))) == [{"title": text}]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("純棉短袖襯衫，顏色很多", "big5"), ("Хлопковая рубашка", "cp1251"), ("コットンのシャツです", "shift_jis")],
)
def test_another_encoding_is_announced_or_may_be_named(tmp_path, capsys, text, encoding):
    path = saved(tmp_path, f"title\n{text}\n".encode(encoding))
    assert read("kobe", path) == read("kobe", path, encoding=encoding) == [{"title": text}]
    assert capsys.readouterr().err.count("If that is wrong, give --encoding.") == 1


def test_decomposed_accents_and_control_characters(tmp_path):
    assert read("kobe", saved(tmp_path, json.dumps({"title": "Cafe\u0301\0"}))) == [{"title": "Caf\xe9"}]


def test_bare_quotes_in_a_tsv_join_no_lines(tmp_path):
    path = write(tmp_path / "a.tsv", "title\tdescription", '"Best cap\twarm', 'Pan 12"\tflat')
    assert [product["title"] for product in read("kobe", path)] == ['"Best cap', 'Pan 12"']


def test_columns_are_named_or_chosen(tmp_path, capsys):
    path = write(tmp_path / "a.csv", "Name,Title,Copy,Colour,Size", "a,b,c,red,")
    with pytest.raises(InputError, match=r"'Name' and 'Title' could each be the title.*--column title="):
        read("kobe", path)
    with pytest.raises(InputError, match=r"no column for the description.*--column description="):
        read("kobe", path, answers=True, columns={"title": "name"})
    with pytest.raises(InputError, match=r"no such column. Did you mean Copy"):
        read("kobe", path, columns={"title": "name", "description": "Cpy"})
    columns = {"title": "name", "description": "Copy", "attributes": "Colour,Size"}
    assert read("kobe", path, columns=columns) == [
        {"title": "a", "description": "c", "attributes": '{"Colour": "red"}'}
    ]
    assert "title=Name, description=Copy" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_a_table_of_unknown_columns_is_not_taken_for_bare_titles(tmp_path, name):
    with pytest.raises(InputError, match="no column for the title: it has 'Ware', 'Text', 'Preis'"):
        read("kobe", write(tmp_path / name, "Ware;Text;Preis", "Hut;warm;3"))


def test_two_sheets_need_a_choice(tmp_path):
    path = saved(tmp_path, workbook(spring=TABLE[:2], autumn=TABLE))
    with pytest.raises(InputError, match=r"spring, autumn. Choose one with --sheet"):
        read("kobe", path)
    assert read("kobe", path, sheet="autumn") == PRODUCTS


def test_shopifys_variant_rows_are_no_products(tmp_path):
    path = write(tmp_path / "a.csv", "Handle,Title,Body (HTML),Option1 Value", "cap,Cap,Warm<br>and red,S", "cap,,,M")
    assert read("kobe", path, answers=True) == [{"id": "cap", "title": "Cap", "description": "Warm and red"}]


@pytest.mark.parametrize(
    "row",
    [
        {"content": "类型#裙*图案#条纹*图案#撞色", "summary": "好"},
        {"attributes": "类型: 裙; 图案=条纹,撞色", "desc": "好"},
        {"attributes": {"类型": "裙", "图案": ["条纹", "撞色"], "码": None}, "desc": "好"},
    ],
)
def test_attributes(tmp_path, row):
    expected = {"attributes": '{"图案": "条纹,撞色", "类型": "裙"}', "description": "好"}
    assert read("kobe", write(tmp_path / "a.json", json.dumps(row))) == [expected]


def test_numbers_in_json_stay_as_written(tmp_path):
    path = write(tmp_path / "a.jsonl", '{"id": 1234567890123456789, "title": 1.50}', '{"ID": 7, "Title": "b"}')
    assert read("kobe", path) == [{"id": "1234567890123456789", "title": "1.50"}, {"id": "7", "title": "b"}]


BAD = 'title,description\n"two\nlines",fine\nshort\n,no title\nbare,\n"open,x\ngood,one\n'


def test_bad_rows_are_all_counted_and_placed(tmp_path):
    with pytest.raises(InputError) as error:
        read("kobe", saved(tmp_path, BAD, "a.csv"), answers=True)
    heading, *rows = str(error.value).replace(f"{tmp_path}/", "").splitlines()
    assert heading.startswith("4 row(s) cannot be read")
    assert [row[:33] for row in rows] == [
        "a.csv, line 4: found 1 field(s), ",
        "a.csv, line 5: the title has 0 ch",
        "a.csv, line 6: the product has no",
        "a.csv, line 7: a quote opens and ",
    ]


def test_skipped_rows_are_written_out_and_not_read_back(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    saved(folder, BAD, "a.csv")
    for _ in range(2):
        products = read("kobe", folder, answers=True, skip_bad_rows=f"{folder}/bad.jsonl")
        skipped = [json.loads(line) for line in (folder / "bad.jsonl").read_text().splitlines()]
        assert [product["title"] for product in products] == ["two lines", "good"]
        assert [(row["line"], row["content"]) for row in skipped] == list(enumerate(BAD.splitlines(), 1))[3:7]


def test_skipped_rows_never_replace_the_data(tmp_path):
    path = write(tmp_path / "a.jsonl", '{"title": "cap"}')
    with pytest.raises(InputError, match="would overwrite your data"):
        read("kobe", path, skip_bad_rows=str(path))
    assert read("kobe", path) == [{"title": "cap"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook(data=[["title", "desc"], ["a\nb", "c"], [None, "d"]]), "sheet data, row 3: the title has 0"),
        ('[{"title": "a"}, {"title": ""}]', "item 2: the title has 0"),
        ('[{"title": "a"}, {"title": ]', "item 2: this is not JSON"),
        ('{"a": [{"title": "a"}], "b": [{"title": "b"}]}', "holds the lists a and b"),
        ('{"title": "a"}\n{"title": \n', "line 2: this is not JSON"),
        ('{"title": "a"}\n{"title": "\\ud800"}\n', "line 2: .*surrogate"),
        ('```json\n{"title": "a"}\n```', "line 1: this is not JSON"),
        ('{"title": "a", "attributes": "red"}', "line 1: the attributes are not"),
        (delimited([["title"], ["很好的帽子"], ["很好的鞋子"]]).encode() + "帽子".encode("gbk"), "line 4: .*not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old or encrypted Excel"),
        (SAVINGS["Parquet"](TABLE)[:-20], "not a whole Parquet"),
        (bytes(range(256)), "is not text"),
    ],
    ids=range(12),
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read("kobe", saved(tmp_path, content))


@needs_samples
def test_the_real_catalogues():
    assert len(read("kobe", SAMPLES / "myntra/catalog.csv", answers=True)) == 10_000
    assert opened("kobe", SAMPLES / "adgen/train.json", answers=True).format == "AdvertiseGen"
    assert len(read("kobe", SAMPLES / "adgen/train.json")) == 5000
