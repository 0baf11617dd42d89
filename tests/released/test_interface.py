"""Everything that a release offered is still offered. Additions are allowed."""

from copy import deepcopy

import pytest

from tests.knowledge.stand_in import stand_in
from tests.released import interface
from tests.released.openapi import breaking_changes
from tests.released.releases import RELEASES, assert_has_released_keys, every_release
from tests.support import client_of
from workflows.commands.specs import SPECS
from workflows.stages.config import Override, flatten


def assert_takes_as_before(current, released, place):
    for fact in ("takes_a_value", "default"):
        assert current[fact] == released[fact], place
    assert current["required"] <= released["required"], place
    assert current["repeats"] >= released["repeats"], place
    if current["choices"]:
        assert released["choices"], place
        assert set(current["choices"]) >= set(released["choices"]), place


@every_release
def test_every_command_takes_its_released_arguments_and_flags(release):
    commands = interface.commands()

    for name, released in release.read("interface")["commands"].items():
        arguments, flags = commands[name]["arguments"], commands[name]["flags"]
        for place, argument in enumerate(released["arguments"]):
            assert_takes_as_before(arguments[place], argument, f"{name}, argument {place + 1}")
        for flag, option in released["flags"].items():
            assert_takes_as_before(flags[flag], option, f"{name} {flag}")

        added = arguments[len(released["arguments"]) :] + [flags[flag] for flag in flags.keys() - released["flags"]]
        assert not any(each["required"] for each in added), name


@every_release
def test_every_preset_and_setting_is_accepted(release):
    for kind, presets in release.read("interface")["settings"].items():
        for preset, settings in presets.items():
            overrides = [Override(key, value, "the release") for key, value in settings.items()]
            assert flatten(SPECS[kind].resolve(preset, overrides)).items() >= settings.items()


@every_release
def test_the_http_api_has_no_breaking_change(release):
    assert breaking_changes(release.read("openapi"), client_of().get("/openapi.json").json()) == []


@pytest.mark.parametrize(
    ("schema", "change", "breaks"),
    [
        ("RecommendRequest", lambda schema: schema["properties"].update(new={"type": "string"}), False),
        ("RecommendRequest", lambda schema: schema["properties"]["pin"].update(maxItems=999), False),
        ("RecommendRequest", lambda schema: schema["properties"].pop("pin"), True),
        ("RecommendRequest", lambda schema: schema["properties"]["pin"].update(maxItems=9), True),
        ("RecommendRequest", lambda schema: schema["properties"]["diversity"].update(maxLength=9), True),
        ("RecommendRequest", lambda schema: schema.update(required=["user"]), True),
        ("RecommendResponse", lambda schema: schema["required"].append("new"), False),
        ("RecommendResponse", lambda schema: schema["required"].remove("items"), True),
        ("ScoredItem", lambda schema: schema["properties"]["score"].update(type="string"), True),
    ],
    ids=range(9),
)
def test_the_comparison_tells_additions_from_breaks(schema, change, breaks):
    released = RELEASES[0].read("openapi")
    changed = deepcopy(released)
    change(changed["components"]["schemas"][schema])
    assert bool(breaking_changes(released, changed)) == breaks


@every_release
def test_prometheus_metrics_keep_their_names_and_labels(release, recommender, describer):
    client = client_of(recommender, describer)
    client.post("/v1/recommend", json={}).raise_for_status()
    current = interface.prometheus_labels(client.get("/metrics").text)

    for name, labels in release.read("interface")["prometheus"].items():
        assert set(current[name]) >= set(labels)


def test_index_keeps_its_json_keys(cli, made_up):
    with stand_in() as server:
        output = cli("index", made_up / "shop/encyclopedia.txt", "--url", server.url, "--json").json()
    assert_has_released_keys("index", output)
