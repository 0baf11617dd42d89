"""Registered versions of different releases load side by side, each with the code that it carries."""

import json
import shutil
import subprocess
import sys

import pytest

from modeling.bundle import FORMAT, Bundle
from modeling.manifest import read_json, write_json
from serve.registry import packaging
from serve.registry.store import ModelStore
from tests.released.releases import RELEASES
from tests.support import ROOT, ask

LOAD_IN_TURN = """
import json, sys
import mlflow, pandas
uri, requests, imported_first = json.loads(sys.argv[1])
for module in imported_first:
    __import__(module)
mlflow.set_tracking_uri(uri)
models = {name: mlflow.pyfunc.load_model(f"models:/{name}@champion") for name in requests}
tables = {name: model.predict(pandas.DataFrame([requests[name]])) for name, model in models.items()}
answers = {name: table.to_dict("records")[0] for name, table in tables.items()}
print(json.dumps(answers))
"""
READER = {"history": ["N1", "N2"], "n": 3}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.folder.name)
def registry(request, tmp_path_factory, nrms_bundle):
    """Holds a release's `nrms` and `kobe`, and `later`, from a copydesk whose bundle format has moved on."""
    folder = tmp_path_factory.mktemp("registry")
    models = ModelStore(request.param.restore(folder))

    for package in packaging.CARRIED_PACKAGES:
        shutil.copytree(ROOT / package, folder / "later" / package)
    source = folder / "later/modeling/bundle.py"
    source.write_text(source.read_text().replace(f"FORMAT = {FORMAT}", f"FORMAT = {FORMAT + 1}"))
    bundle = shutil.copytree(nrms_bundle, folder / "bundle")
    write_json(bundle / "manifest.json", read_json(bundle / "manifest.json") | {"format": FORMAT + 1})

    with pytest.MonkeyPatch.context() as patch, models.registry().runs.start("later", {}) as run:
        patch.setattr(packaging, "_SOURCE_ROOT", folder / "later")
        models.registry().register("later", run, Bundle(bundle, "nrms"))
    return request.param, f"sqlite:///{models.database}"


def released_output(release, command):
    return next(case for case in release.read("outputs")["without_ray"] if case["arguments"][0] == command)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "imported_first"),
    [(["nrms", "kobe", "later"], []), (["later", "kobe", "nrms"], []), (["kobe", "nrms", "later"], ["serve"])],
    ids=["old first", "new first", "after the installed package"],
)
def test_old_and_new_versions_load_in_one_process(registry, recommender, tmp_path, order, imported_first):
    release, uri = registry
    recommended, described = released_output(release, "recommend"), released_output(release, "describe")
    requests = {"nrms": READER, "later": READER, "kobe": {"title": described["arguments"][2], "aspect": "texture"}}

    arguments = json.dumps([uri, {name: requests[name] for name in order}, imported_first])
    done = subprocess.run([sys.executable, "-c", LOAD_IN_TURN, arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout)

    assert answers["kobe"]["descriptions"][0]["text"] == described["output"]["descriptions"][0]["text"]
    for answered, released in zip(answers["nrms"]["items"], recommended["output"]["items"], strict=True):
        assert {key: answered[key] for key in released} == pytest.approx(released, abs=1e-4)
    assert answers["later"]["items"] == [pytest.approx(item.model_dump()) for item in ask(recommender, **READER).items]
