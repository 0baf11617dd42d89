from types import SimpleNamespace

import pytest

from serve.deployment import build
from serve.errors import DatabaseUrlError, UnknownModelError
from serve.runtime.scaling import LOAD, Scaling, by_queue


def test_only_a_cluster_scales_unasked(cli):
    assert Scaling.of(2, None, on_cluster=False).options() == {"num_replicas": 2}
    assert Scaling.of(1, None, on_cluster=True).options()["autoscaling_config"]["max_replicas"] == 4
    outcome = cli("serve", "--min-replicas", 3, "--max-replicas", 2)
    assert (outcome.code, "--max-replicas" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("scaling", "gpus", "share"),
    [
        (Scaling(), 0, 0),
        (Scaling(use_gpus=False), 4, 0),
        (Scaling(), 1, 0.5),
        (Scaling(), 8, 0.5),
        (Scaling(3, 3), 1, 0.166),
        (Scaling(4, 4), 3, 0.333),
    ],
)
def test_the_fewest_replicas_of_two_models_fit_on_the_gpus(scaling, gpus, share):
    assert scaling.gpu_share(2, gpus) == share


@pytest.mark.parametrize(("loads", "wanted"), [({"a": 0.0}, 0), ({"a": 0.25, "b": 0.2}, 5), ({}, 3)])
def test_replicas_follow_the_queues(loads, wanted):
    assert by_queue(SimpleNamespace(aggregated_metrics={LOAD: loads}, target_num_replicas=3)) == (wanted, {})


@pytest.mark.parametrize(("arguments", "named"), [({}, "no model"), ({"nrms": "a", "replicas": 2}, "min_replicas")])
def test_a_serve_config_with_wrong_args_says_which_there_are(arguments, named):
    with pytest.raises(UnknownModelError, match=named):
        build(arguments)


def test_a_serve_config_on_sqlite_gets_one_replica_or_is_refused(nrms_bundle):
    assert build({"nrms": str(nrms_bundle)})._bound_deployment.num_replicas == 1
    with pytest.raises(DatabaseUrlError, match="PostgreSQL"):
        build({"nrms": str(nrms_bundle), "max_replicas": 2})
