import tomllib

import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from tests.support import ROOT


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


def test_a_plain_install_takes_no_untested_major_release():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [each for each in dependencies if "<" not in each] == ["tzdata"]


def test_the_cluster_file_is_valid_private_and_locked():
    config = prepare_config(read("ray_cluster.yaml"))
    validate_config(config)
    assert config["provider"]["use_internal_ips"]
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]
    for node in config["available_node_types"].values():
        (interface,) = node["node_config"]["NetworkInterfaces"]
        assert (interface["AssociatePublicIpAddress"], bool(interface["Groups"])) == (False, True)


def test_the_serve_config_is_valid_and_on_loopback():
    assert ServeDeploySchema.model_validate(read("deploy/serve.yaml")).http_options.host == "127.0.0.1"


def test_kuberay_tells_the_checks_how_far_it_can_grow():
    (workers,) = read("deploy/kuberay.yaml")["spec"]["workerGroupSpecs"]
    (container,) = workers["template"]["spec"]["containers"]
    declared = next(each["value"] for each in container["env"] if each["name"] == "COPYDESK_AUTOSCALER_GPUS")
    assert int(declared) == workers["maxReplicas"] * int(container["resources"]["limits"]["nvidia.com/gpu"])
