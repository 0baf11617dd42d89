import re
import tomllib
from urllib.parse import urlsplit

import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from serve.runtime.ingress import HAPROXY
from tests.support import ROOT


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


def test_a_plain_install_takes_no_untested_major_release():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [each for each in dependencies if "<" not in each] == ["tzdata"]


def test_the_cluster_file_is_valid_private_and_locked():
    config = prepare_config(read("ray_cluster.yaml"))
    validate_config(config)
    assert not any("pip" in command for command in config["head_setup_commands"] + config["worker_setup_commands"])
    assert config["provider"]["use_internal_ips"]
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]
    for node in config["available_node_types"].values():
        assert node["node_config"]["ImageId"]
        (interface,) = node["node_config"]["NetworkInterfaces"]
        assert (interface["AssociatePublicIpAddress"], bool(interface["Groups"])) == (False, True)


def test_the_serve_config_is_valid_and_the_image_has_its_settings():
    assert ServeDeploySchema.model_validate(read("deploy/serve.yaml")).http_options.host == "0.0.0.0"
    assert dict(re.findall(r"(RAY_SERVE_\w+)=(\S+)", (ROOT / "Dockerfile").read_text())) == HAPROXY


def test_the_files_agree_on_the_image_and_the_services():
    docker = read("ray_cluster.yaml")["docker"]
    on_aws = dict(each.removeprefix("--env ").split("=", 1) for each in docker["run_options"])
    (container,) = read("deploy/kuberay.yaml")["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
    on_kubernetes = {each["name"]: each.get("value") for each in container["env"]}
    compose = (ROOT / "deploy/compose.yaml").read_text().replace("${LISTEN_ON:-127.0.0.1}", "CHANGE-ME-services")
    services = yaml.safe_load(compose)["services"]
    assert docker["image"] == container["image"] == f"CHANGE-ME/{services['ray']['image']}"

    allowed = services["mlflow"]["environment"]["MLFLOW_SERVER_ALLOWED_HOSTS"].split(",")
    postgres = services["postgres"]["environment"]
    for variables in (on_aws, on_kubernetes, services["ray"]["environment"]):
        assert urlsplit(variables["MLFLOW_TRACKING_URI"]).netloc in allowed
        database = urlsplit(variables["COPYDESK_DATABASE_URL"])
        assert (database.username, database.path[1:]) == (postgres["POSTGRES_USER"], postgres["POSTGRES_DB"])


def test_kuberay_tells_the_checks_how_far_it_can_grow():
    (workers,) = read("deploy/kuberay.yaml")["spec"]["workerGroupSpecs"]
    (container,) = workers["template"]["spec"]["containers"]
    declared = next(each["value"] for each in container["env"] if each["name"] == "COPYDESK_AUTOSCALER_GPUS")
    assert int(declared) == workers["maxReplicas"] * int(container["resources"]["limits"]["nvidia.com/gpu"])
