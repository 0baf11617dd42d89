import pytest

from modeling.bundle import Bundle
from modeling.errors import BundleError
from modeling.manifest import read_json, write_json


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "weights.safetensors").write_bytes(b"weights")
    return Bundle.seal(tmp_path, "kobe").folder


def test_a_sealed_bundle_opens(folder):
    assert Bundle.open(folder).kind == "kobe"


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"weighty"), lambda path: path.unlink()])
def test_a_damaged_file_is_named(folder, damage):
    damage(folder / "weights.safetensors")
    with pytest.raises(BundleError, match=r"weights\.safetensors is missing or does not match its checksum"):
        Bundle.open(folder)


def test_a_newer_format_is_refused(folder):
    write_json(folder / "manifest.json", read_json(folder / "manifest.json") | {"format": 99})
    with pytest.raises(BundleError, match=r"format 99.*Upgrade copydesk"):
        Bundle.open(folder)


@pytest.mark.parametrize("content", ["", "[]", '{"kind": "checkpoint", "format": 1, "sha256": {}}'])
def test_another_manifest_is_not_a_bundle(folder, content):
    (folder / "manifest.json").write_text(content)
    with pytest.raises(BundleError, match="is not a bundle"):
        Bundle.open(folder)
