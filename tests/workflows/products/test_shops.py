"""Shops' exports give each product once, with what a shopper can see of it."""

import json
from unittest import mock

import pytest

from modeling.kobe.inputs import InputEncoder
from tests.support import ask, load, prepare, train_without_ray, write
from tests.workflows.saving import delimited, read
from workflows.errors import InputError

TITLE, TEXT = "Linen shirt", "Light and cool. Washes well."
EXPORTS = {
    "Shopify": (
        [
            ["Handle", "Title", "Body (HTML)", "Tags", "Option1 Name", "Option1 Value", "Cost per item"],
            ["shirt", TITLE, "<p>Light and cool.</p><p>Washes well.</p>", "summer, men", "Size", "S", "4"],
            ["shirt", "", "", "", "", "M", "4"],
        ],
        {"Size": "S,M", "Tags": "summer,men"},
    ),
    "Shopify's newer header": (
        [
            ["Title", "URL handle", "Description", "Vendor", "Option1 name", "Option1 value"],
            [TITLE, "shirt", TEXT, "Acme", "Title", "Default Title"],
            ["", "shirt", "", "", "", ""],
        ],
        {"Vendor": "Acme"},
    ),
    "WooCommerce": (
        [
            ["ID", "Type", "SKU", "Name", "Description", "Parent", "Attribute 1 name", "Attribute 1 value(s)"],
            ["2", "variation", "s-1", f"{TITLE} - S", "", "id:1", "Size", "S"],
            ["1", "variable", "s", TITLE, "Light and cool.\\nWashes well.", "", "Size", "S, M"],
        ],
        {"Size": "S,M"},
    ),
    "Magento": (
        [
            ["sku", "product_type", "name", "description", "additional_attributes", "configurable_variations"],
            ["s-1", "simple", f"{TITLE}-S", TEXT, "size=S,has_options=0", ""],
            ["s", "configurable", TITLE, TEXT, "material=Linen|Cotton,cost=4", "sku=s-1,size=S"],
        ],
        {"material": "Linen,Cotton", "size": "S"},
    ),
    "Google Merchant": (
        [
            ["id", "item_group_id", "title", "description", "size", "price"],
            ["s-1", "s", f"{TITLE} - Small", TEXT, "S", "9 EUR"],
            ["s-2", "s", f"{TITLE} - Medium", TEXT, "M", "9 EUR"],
        ],
        {"size": "S,M"},
    ),
}


def products(path, **options):
    rows = read("kobe", path, **options)
    return [(row["title"], json.loads(row.get("attributes", "{}")), row.get("description")) for row in rows]


def checked(cli, *arguments):
    return json.loads(cli("check", "kobe", *arguments, "--json").out)


@pytest.mark.parametrize("platform", EXPORTS)
def test_an_export_gives_its_product_once_and_so_does_its_written_copy(cli, kobe_bundle, tmp_path, platform):
    table, attributes = EXPORTS[platform]
    path = write(tmp_path / "export.csv", delimited(table))
    assert products(path) == [(TITLE, attributes, TEXT)]
    found = checked(cli, path)
    assert (found["rows"], found["sample"]) == (1, [{"title": TITLE, "attributes": attributes, "description": TEXT}])

    assert cli("predict", kobe_bundle, "--data", path, "--output", tmp_path / "out.csv", "--json").json()["rows"] == 1
    assert products(tmp_path / "out.csv") == [(TITLE, attributes, TEXT)]


def test_a_merchant_feed_in_xml_gives_products_and_other_xml_is_refused(tmp_path):
    item = f"<g:id>1</g:id><g:title>{TITLE}</g:title><g:description>{TEXT}</g:description><g:color>Navy</g:color>"
    start = '<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel>'
    feed = write(tmp_path / "feed.xml", '<?xml version="1.0"?>', start, f"<item>{item}</item>", "</channel></rss>")
    assert products(feed) == [(TITLE, {"color": "Navy"}, TEXT)]
    with pytest.raises(InputError, match="XML"):
        products(write(tmp_path / "other.xml", "<products>", "<product>A cap</product>", "</products>"))


@pytest.mark.parametrize(
    "cell",
    [
        [{"name": "Brand", "value": "Café"}, {"name": "Size", "value": ["S", "M"]}],
        "Brand: Café, Size: S,M",
        "Brand=Cafe\u0301|Size=S|M",
        "{'Brand': 'Café', 'Size': ['S', 'M']}",
    ],
)
def test_attributes_are_read_however_they_are_listed(tmp_path, cell):
    path = write(tmp_path / "shop.jsonl", json.dumps({"title": TITLE, "attributes": cell}))
    assert products(path)[0][1] == {"Brand": "Café", "Size": "S,M"}


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (["Light and cool.", "Washes well."], TEXT),
        ("['Light and cool.', 'Washes well.']", TEXT),
        ('[vc_row][box size="2"]Light and cool.[/box] Washes well.[/vc_row]', TEXT),
        ("&lt;p&gt;Light and cool.&lt;/p&gt; Washes well.", TEXT),
        ("A cap [sic] in size <M>", "A cap [sic] in size <M>"),
        *((nothing, None) for nothing in ([], "[]", "NULL", "nan", "\\N")),
    ],
)
def test_a_description_becomes_plain_text(tmp_path, cell, text):
    assert products(write(tmp_path / "shop.jsonl", json.dumps({"title": TITLE, "description": cell})))[0][2] == text


def test_a_text_in_several_languages_is_a_bad_row_and_the_advice_works(tmp_path):
    path = write(tmp_path / "shop.jsonl", json.dumps({"title": TITLE, "description": {"en": TEXT, "de": "Leicht."}}))
    with pytest.raises(InputError, match=r"--column description=NAME\.KEY"):
        products(path)
    assert products(path, columns={"description": "description.en"})[0][2] == TEXT


@pytest.mark.parametrize("first", ["Ware\tBeschreibung", f"10021\t{TITLE}"])
def test_unknown_columns_are_asked_about(tmp_path, first):
    rows = [f"10022\t{TITLE}"] if first[0].isdigit() else [f"{TITLE}\t{TEXT}"]
    with pytest.raises(InputError, match="--column"):
        products(write(tmp_path / "shop.tsv", first, *rows))


def test_a_key_that_first_appears_late_is_read(tmp_path):
    rows = [{"title": "cap"}] * 10_050 + [{"title": TITLE, "colour": "navy"}]
    assert products(write(tmp_path / "shop.jsonl", *map(json.dumps, rows)))[-1][1] == {"colour": "navy"}


def test_a_folder_and_a_glob_read_each_table_once(tmp_path):
    for name in ("licensed_toys.csv", "more/caps.csv"):
        write(tmp_path / "shop" / name, "title", name)
    write(tmp_path / "shop/LICENSE.txt", "All rights reserved")
    for path in ("shop", "shop/**/*"):
        assert [title for title, *_ in products(tmp_path / path)] == ["licensed_toys.csv", "more/caps.csv"]


def test_a_named_encoding_always_wins(tmp_path):
    (tmp_path / "shop.csv").write_bytes("title\nNike 鞋\n".encode("gbk"))
    assert products(tmp_path / "shop.csv", encoding="gbk")[0][0] == "Nike 鞋"


def variants(numbers, sizes):
    return [f"Coat {number}x - {size},Warm coat {number} in {size}." for number in numbers for size in sizes]


def test_a_split_keeps_variants_together_and_overlap_is_warned_of(cli, tmp_path):
    train = write(tmp_path / "train.csv", "title,description", *variants(range(30), ["S", "M", "Navy / XL"]))
    _, prepared, _ = prepare(tmp_path, "kobe", train)
    held_out = [title.partition(" - ")[0] for table in prepared.valid_as_read() for title in table["title"]]
    assert (len(held_out), len(set(held_out))) == (9, 3)

    for row, overlaps in [(*variants([3], ["L"]), 1), ("Parka,Warm coat 3 in S.", 1), ("Parka,A long one.", 0)]:
        warnings = checked(cli, train, "--valid", write(tmp_path / "valid.csv", "title,description", row))["warnings"]
        assert sum("overlap" in each for each in warnings) == overlaps


@pytest.mark.parametrize(
    "titles", [("{} coat ochre", "{} coat in teal", "Navy {} coat"), ("红色{}外套", "{}外套加厚", "{}外套")]
)
def test_variants_with_other_titles_are_tied_by_their_description(tmp_path, titles):
    rows = [f"{title.format(f'Brand{number}')},Warm coat {number}." for number in range(30) for title in titles]
    _, prepared, _ = prepare(tmp_path, "kobe", write(tmp_path / "shop.csv", "title,description", *rows))
    held_out = [text for table in prepared.valid_as_read() for text in table["description"]]
    assert (len(held_out), len(set(held_out))) == (9, 3)


def test_attribute_names_match_in_any_letter_case(tmp_path):
    rows = [f"coat {at},A {colour} coat.,{colour}" for at, colour in enumerate(["red", "navy"] * 20)]
    data = write(tmp_path / "shop.csv", "title,description,Colour", *rows)
    describer = load(train_without_ray(tmp_path, "kobe", data, {"train.epochs": 1}))
    with mock.patch.object(InputEncoder, "encode", autospec=True, side_effect=InputEncoder.encode) as encode:
        for name in ("Colour", "COLOUR", "colour"):
            ask(describer, title="coat", attributes={name: "red"})
    first, *others = (call.args[1] for call in encode.call_args_list)
    assert "Colour" in str(first)
    assert others == [first, first]
