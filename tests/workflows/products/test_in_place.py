"""`predict --in-place` gives a shop its own file back, with nothing changed but the texts."""

import csv
import io
import re
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from tests.workflows.saving import delimited, workbook
from workflows.products.cell_formats import as_html, as_plain


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


# Each export is written once, with «what it has|what it should get».
EXPORTS = {
    "Shopify": (
        "Handle,Title,Body (HTML),Option1 Name,Option1 Value,Note,Note,\r\n"
        'cap,Cap,«"<p>Old\r\n""text""</p>"|"<p>New Cap.</p>"»,Size,S,-5,=1+1,\r\n'
        "cap,,,,M,'=kept, @padded ,\r\n"
        "\r\n"
        '"hat","Hät",«|"<p>New Hät.</p>"»,"",,007,"a,b",'
    ),
    "WooCommerce": (
        "\ufeffID,Type,SKU,Name,Short description,Description,Parent,Attribute 1 name,Attribute 1 value(s)\n"
        "2,variation,c-1,Cap - S,,Small,id:1,Size,S\n"
        '1,variable,c,Cap,Short,«Old\\ntext|"<p>New Cap.</p>"»,,Size,"S, M"\n'
    ),
    "Magento": (
        "sku,store_view_code,name,description,configurable_variations\n"
        "c-1,,Cap-S,Small,\n"
        "c,fr,Casquette,Ancien,\n"
        'c,,Cap,«Old|"<p>New Cap.</p>"»,"sku=c-1,size=S"\n'
        "h,fr,Chapeau,,\n"
    ),
    "Google Merchant": (
        "id\titem_group_id\ttitle\tdescription\tcolor\tsize\n"
        "1\tc\tRed cap - S\t«Old|New Red cap.»\tred\tS\n"
        '2\t\t12" tray\t«|New 12" tray.»\t\t\n'
        "3\tc\tBlue cap - S\t«|New Blue cap - S.»\tblue\tS\n"
        "4\tc\tRed cap - M\t«|New Red cap.»\tred\tM\n"
    ),
    "a catalogue under a title": 'Spring range\nname;desc;price\nCap;«Old|"New Cap."»;1,50\n',
    "backslashes before quotes": 'title,note,description\nCap,"a \\"b\\" c, d",«Old|"New Cap."»\n',
}


def before(marked):
    return re.sub(r"«([^|]*)\|[^»]*»", r"\1", marked)


def after(marked):
    return re.sub(r"«[^|]*\|([^»]*)»", r"\1", marked)


def assert_round_trip(predict, tmp_path, marked, *flags):
    outcome = predict(before(marked), "--in-place", *flags, "--json", data="shop.txt", output="out.txt")
    assert outcome.code == 0, outcome.err
    assert (tmp_path / "out.txt").read_bytes().decode() == after(marked)
    assert (tmp_path / "shop.txt").read_bytes().decode() == before(marked)
    return outcome


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("rows_per_shard", [2, 1000])
def test_only_the_bytes_of_the_descriptions_change(predict, tmp_path, monkeypatch, export, rows_per_shard):
    monkeypatch.setattr("workflows.products.spec.KOBE.rows_per_shard", rows_per_shard)
    assert assert_round_trip(predict, tmp_path, EXPORTS[export]).json()["review_file"] is None


def test_bad_rows_keep_their_places(predict, tmp_path):
    marked = 'title,description\nCap,a,b,c\n,No title\nHat,«|"New Hat."»\n"Open,quote\n'
    assert_round_trip(predict, tmp_path, marked, "--skip-bad-rows", tmp_path / "bad.jsonl")


def test_what_is_not_ok_stays_and_is_listed_until_it_is_mended(predict, tmp_path):
    marked = 'id,title,description\n1,Cap,«"Two\nlines"|"New Cap."»\n2,doubtful hat,Old\n3,=blank,Older\n'
    result = assert_round_trip(predict, tmp_path, marked).json()
    review = tmp_path / "out.review.csv"
    assert (result["rows"], result["review_file"]) == (3, str(review))
    assert result["statuses"] == {"ok": 1, "review": 1, "none": 1}
    assert rows_of(review) == [
        ["id", "title", "line", "draft", "reasons"],
        ["2", "doubtful hat", "4", "New doubtful hat.", "“red” contradicts “colour: navy”."],
        ["3", "'=blank", "5", "", "No text could be written."],
    ]
    assert predict("title,description\nCap,\n", "--in-place").out.endswith("1 ok, 0 to review, 0 missing.\n")
    assert not review.exists()


def test_a_list_of_facts_replaces_no_description_and_replacing_is_announced(predict, tmp_path):
    outcome = assert_round_trip(predict, tmp_path, 'title,description\nCap,«Old|"New Cap."»\nlisted hat,Older\n')
    assert "1 description(s) are replaced" in outcome.err
    assert "only lists the facts" in rows_of(tmp_path / "out.review.csv")[1][-1]


def test_a_review_file_goes_with_its_output_but_a_file_of_the_users_stays(predict, tmp_path):
    review = tmp_path / "out.review.csv"
    predict("title,description\ndoubtful,\n", "--in-place")
    predict("title\nCap\n", output="out.jsonl")
    assert review.exists()
    predict("title\nCap\n")
    assert not review.exists()
    review.write_text("stars,comment\n")
    predict("title,description\nCap,\n", "--in-place")
    assert review.exists()
    assert "Move it" in predict("title,description\ndoubtful,\n", "--in-place").err
    assert review.read_text() == "stars,comment\n"


def test_only_empty_fills_empty_markup_and_leaves_words_and_pictures(predict, writer, tmp_path):
    marked = (
        "Handle,Title,Body (HTML),SEO Title,SEO Description\n"
        "a,A,<p>Mine</p>,,\n"
        'b,B,«<p>&nbsp;<br></p>|"<p>New B.</p>"»,My title,«|"Ships today."»\n'
        "c,C,<p><img src=c.png></p>,,\n"
        'd,D,«\u200b,,|"<p>New D.</p>","Buy D","Ships today."»\n'
    )
    assert assert_round_trip(predict, tmp_path, marked, "--only-empty", "--seo").json()["skipped"] == 2
    assert writer.titles() == ["B", "D"]


def test_only_empty_fills_the_variants_of_a_feed_that_lack_a_text(predict, tmp_path):
    marked = "id\titem_group_id\ttitle\tdescription\n1\tc\tCap\tMine\n2\tc\tCap\t«|New Cap.»\n"
    assert_round_trip(predict, tmp_path, marked, "--only-empty")


def test_bullets_follow_the_text_and_a_missing_seo_column_is_named(predict, tmp_path):
    html = "<p>New Cap.</p><ul><li>Light &amp; warm</li></ul>"
    marked = f'sku,name,description,meta_title,attribute_set_code\nc,Cap,«,Old|"{html}","Buy Cap"»,Top\n'
    outcome = assert_round_trip(predict, tmp_path, marked, "--bullets", 1, "--seo")
    assert "no column for the meta_description" in outcome.err
    assert_round_trip(predict, tmp_path, "title\tdesc\nCap\t«|New Cap. • Light & warm»\n", "--bullets", 1)


@pytest.mark.parametrize(
    ("text", "plain", "html"),
    [
        ("= @SUM(A1)", "SUM(A1)", "<p>= @SUM(A1)</p>"),
        ("-5 °C is fine", "−5 °C is fine", "<p>-5 °C is fine</p>"),
        ("One\ttwo\n\nThree\0", "One two Three", "<p>One two</p><p>Three</p>"),
        ("<b>A</b> & <5 kg", "‹b›A‹/b› & <5 kg", "<p>&lt;b&gt;A&lt;/b&gt; &amp; &lt;5 kg</p>"),
        ("[cart] {{x}} \\", "[cart] {{x}}", "<p>&#91;cart&#93; &#123;&#123;x&#125;&#125; &#92;</p>"),
    ],
)
def test_a_text_never_becomes_a_formula_or_markup(text, plain, html):
    assert as_plain(text) == plain
    assert as_html(text) == html


@pytest.mark.parametrize(("first", "mark"), [("sku", b"\xef\xbb\xbf"), ("image_link", b"")])
def test_another_encoding_becomes_utf_8_with_a_mark_only_for_excel(predict, tmp_path, first, mark):
    outcome = predict(f"{first}\ttitle\tdescription\n1\t帽子\t\n".encode("utf-16"), "--in-place", output="out.tsv")
    assert (tmp_path / "out.tsv").read_bytes() == mark + f"{first}\ttitle\tdescription\n1\t帽子\tNew 帽子.\n".encode()
    assert "is in UTF-8" in outcome.err


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_workbook_keeps_its_other_sheets_its_types_and_its_styles(predict, tmp_path):
    table = [["title", "description", "price"], ["Cap", "Old", "=1+1"], [], ["Hat", None, 3.5], ["Bag"]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(Notes=[["mine"]], Shop=table)))
    book["Shop"]["B2"].font = Font(bold=True)
    book.save(saved := io.BytesIO())
    assert predict(saved.getvalue(), "--in-place", data="shop.xlsx", output="out.xlsx").code == 0

    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Shop"]
    assert list(sheet.values)[1:] == [
        ("Cap", "New Cap.", "=1+1"),
        (None, None, None),
        ("Hat", "New Hat.", 3.5),
        ("Bag", "New Bag.", None),
    ]
    assert sheet["B2"].font.bold
    old, new = members(saved.getvalue()), members((tmp_path / "out.xlsx").read_bytes())
    assert [name for name in old if old[name] != new[name]] == ["xl/worksheets/sheet2.xml"]


def test_a_formula_that_is_replaced_takes_no_other_with_it(predict, tmp_path):
    parts = members(workbook(Shop=[["title", "description"], ["Cap", "=A2"], ["doubtful", "=A3"]]))
    name = "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b"<f>A2", b'<f t="shared" ref="B2:B3" si="0">A2')
    parts[name] = parts[name].replace(b"<f>A3</f>", b'<f t="shared" si="0"/>')
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for member, content in (parts | {"xl/calcChain.xml": b"<calcChain/>"}).items():
            archive.writestr(member, content)
    assert predict(saved.getvalue(), "--in-place", data="shop.xlsx", output="out.xlsx").code == 0

    assert [row[1] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.values][1:] == ["New Cap.", "=A3"]
    assert "xl/calcChain.xml" not in members((tmp_path / "out.xlsx").read_bytes())


CAP = [["title", "description"], ["Cap", ""]]


@pytest.mark.parametrize(
    ("content", "data", "output", "said"),
    [
        ("title,price\nCap,1\n", "shop.csv", "out.csv", "--column description=NAME"),
        ("Cap\nHat\n", "titles.txt", "out.txt", "no description column"),
        ('{"title": "Cap", "description": ""}\n', "shop.jsonl", "out.csv", "takes CSV, TSV or xlsx"),
        (delimited(CAP), "shop.csv", "out.xlsx", "ends in .csv or .tsv or .txt"),
        (delimited(CAP), "shop.csv", "out.jsonl", "Give a file that ends in"),
        (workbook(Shop=CAP), "shop.xlsx", "out.csv", "ends in .xlsx"),
        (delimited(CAP), "shop.csv", "shop.csv", "part of the input"),
        (delimited(CAP), "out.review.csv", "out.csv", "part of the input"),
    ],
    ids=range(8),
)
def test_what_cannot_be_given_back_is_refused_before_any_work(predict, writer, content, data, output, said):
    outcome = predict(content, "--in-place", data=data, output=output)
    assert outcome.code == 2
    assert said in outcome.err
    assert not writer.requests


def test_the_input_is_not_overwritten_by_way_of_a_link(predict, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    assert "part of the input" in predict(delimited(CAP), "--in-place", output="link/shop.csv").err
