import ast
import json
import os
import shutil
import subprocess
import sys

import httpx
import mlflow
import pytest

from modeling.bundle import Bundle
from serve.errors import UnknownModelError
from serve.registry.packaging import CARRIED_PACKAGES, copy_code
from serve.registry.store import ModelStore
from tests.processes import BIN, Command, answers, wait_until
from tests.support import ask
from workflows.cluster.ports import free_port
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


@pytest.mark.slow
def test_mlflows_own_server_takes_each_of_its_formats(models, recommender, tmp_path):
    port, source = free_port(), models.registry().versions("nrms")[0].source
    rows = [{"history": ["N1", "N2"], "n": 3}, {"candidates": ["N3", {"id": "x", "title": "Mars"}], "explain": True}]
    example = json.loads(mlflow.artifacts.load_text(f"{source}/serving_input_example.json"))
    bodies = [(example, rows[:1]), ({"inputs": rows[0]}, rows[:1])]
    bodies += [({key: rows}, rows) for key in ("inputs", "dataframe_records")]
    alike = [rows[0], {"history": ["N3", "N4"], "n": 2}]  # MLflow stacks each field of `instances` into one array.
    bodies += [({"instances": each}, each) for each in (alike, rows[1:])]
    arguments = ["models", "serve", "--model-uri", source, "--port", port, "--env-manager", "local"]
    with (
        Command(tmp_path, *arguments, program=[BIN / "mlflow"], PATH=f"{BIN}:{os.environ['PATH']}") as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        server.wait_for("Uvicorn running")
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/ping"), "the model")
        for body, asked in bodies:
            response = client.post("/invocations", json=body)
            assert response.status_code == 200, (body, response.text)
            served = [[item["id"] for item in each["items"]] for each in response.json()["predictions"]]
            assert served == [[item.id for item in ask(recommender, **row).items] for row in asked]


def test_mlflows_variables_name_the_registry_and_the_experiment(migrated_mlflow, nrms_bundle, tmp_path, monkeypatch):
    uris = {name: f"sqlite:///{shutil.copy(migrated_mlflow, tmp_path / name)}" for name in ("TRACKING", "REGISTRY")}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uris["TRACKING"])
    begun = ModelStore.from_environment().registry().runs.start("earlier", {"a": "1"})
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uris["REGISTRY"])
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Shared/news")
    registry = ModelStore.from_environment().registry()
    with registry.runs.start("nrms", {}) as run:
        registry.register("nrms", run, Bundle.open(nrms_bundle))

    tracking, registered = (mlflow.MlflowClient(uri, uri) for uri in uris.values())
    assert [len(each.search_model_versions()) for each in (tracking, registered)] == [0, 1]
    assert tracking.get_experiment(tracking.get_run(run.id).info.experiment_id).name == "/Shared/news"
    assert [each.id for each in registry.runs.unfinished("earlier")] == [begun.id]
    assert ModelStore.from_environment().locate("nrms").kind == "nrms"


def test_the_carried_code_imports_no_other_copy_of_copydesk(tmp_path):
    package, imported = copy_code(tmp_path), set()
    for node in (node for file in package.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.ImportFrom):
            imported.add(node.module.partition(".")[0])
        elif isinstance(node, ast.Import):
            imported.update(alias.name.partition(".")[0] for alias in node.names)

    assert package.name in imported
    assert imported.isdisjoint([*CARRIED_PACKAGES, "workflows"])
