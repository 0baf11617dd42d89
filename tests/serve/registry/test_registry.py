import ast
import json
import shutil
import subprocess
import sys

import pytest

from modeling.bundle import Bundle
from serve.errors import UnknownModelError
from serve.registry.packaging import CARRIED_PACKAGES, copy_code
from serve.registry.store import ModelStore
from tests.support import ask
from workflows.products.demo_data import unseen_brands

FRESH_PROCESS = """
import json, sys
sys.meta_path = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
answers = {
    name: mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(pandas.DataFrame(rows)).to_dict("records")
    for name, rows in json.loads(sys.argv[2]).items()
}
(code,) = (module.__file__ for name, module in sys.modules.items() if name.endswith("modeling.bundle"))
print(json.dumps({"code": code, **answers}))
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory, migrated_mlflow, nrms_bundle, kobe_bundle):
    shutil.copy(migrated_mlflow, home := tmp_path_factory.mktemp("registry"))
    models = ModelStore(home)
    registry = models.registry()
    for name, folder in [("nrms", nrms_bundle), ("nrms", nrms_bundle), ("kobe", kobe_bundle)]:
        with registry.runs.start(name, {}) as run:
            registry.register(name, run, Bundle.open(folder))
    return models


def test_only_a_names_first_version_becomes_its_champion(models):
    found = [(version.name, version.version, version.aliases) for version in models.registry().versions()]
    assert found == [("kobe", 1, ["champion"]), ("nrms", 1, ["champion"]), ("nrms", 2, [])]


@pytest.mark.parametrize(("model", "version"), [("nrms", 1), ("nrms@champion", 1), ("nrms/2", 2)])
def test_every_way_to_name_a_model(models, model, version):
    resolved = models.locate(model)
    assert (resolved.identity.version, Bundle.open(resolved.folder).kind) == (version, "nrms")


def test_a_folder_is_a_model_only_if_it_is_a_bundle(models, kobe_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nrms").mkdir()
    assert models.locate("nrms").identity.version == 1
    assert models.locate(str(kobe_bundle)).identity.version is None


@pytest.mark.parametrize("model", ["other", "nrms/3", "nrms@best", "nrms@latest", "a' OR 'b", "/no/such/folder", ""])
def test_an_unknown_model_points_to_the_list(models, model):
    with pytest.raises(UnknownModelError, match="copydesk models list"):
        models.locate(model)


@pytest.mark.slow
def test_the_pyfunc_predicts_in_a_fresh_process_from_the_registry_alone(models, recommender, describer, tmp_path):
    requests = {
        "nrms": [
            {"history": ["N1", "N2"], "n": 3},
            {"history": [], "candidates": ["N3", {"id": "x", "title": "Mars"}]},
        ],
        "kobe": [{"title": f"{next(iter(unseen_brands()))} cap"}, {"title": "red cap", "aspect": "texture", "n": 2}],
    }
    command = [sys.executable, "-I", "-c", FRESH_PROCESS, f"sqlite:///{models.home}/mlflow.db", json.dumps(requests)]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    answers = json.loads(finished.stdout)
    assert answers["code"].startswith(str(models.home))
    assert answers["kobe"] == [ask(describer, **row).model_dump(exclude={"model"}) for row in requests["kobe"]]
    for answer, row in zip(answers["nrms"], requests["nrms"], strict=True):
        assert answer["items"] == [pytest.approx(item.model_dump()) for item in ask(recommender, **row).items]


def test_the_carried_code_imports_no_other_copy_of_copydesk(tmp_path):
    package, imported = copy_code(tmp_path), set()
    for node in (node for file in package.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.ImportFrom):
            imported.add(node.module.partition(".")[0])
        elif isinstance(node, ast.Import):
            imported.update(alias.name.partition(".")[0] for alias in node.names)

    assert package.name in imported
    assert imported.isdisjoint([*CARRIED_PACKAGES, "workflows"])
