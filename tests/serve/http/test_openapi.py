import sys
from pathlib import Path

import httpx
import pytest

from tests.processes import Command

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(start_server, tmp_path):
    url, program = start_server(key="key"), [Path(sys.executable).with_name("schemathesis")]
    options = ["--checks", CHECKS, "--seed", 1, "--max-examples", 25, "--phases", "coverage,fuzzing"]
    arguments = ["run", f"{url}/openapi.json", "--header", "Authorization: Bearer key", *options]
    with Command(tmp_path, *arguments, program=program, no_proxy="127.0.0.1") as run:
        outcome = run.outcome()
    assert outcome.code == 0, outcome.out
    page = httpx.get(f"{url}/metrics", trust_env=False).text
    for route in (
        "/v1/recommend",
        "/v1/describe",
        "/v1/recommend/batch",
        "/v1/describe/batch",
        "/v1/clicks",
        "/v1/clicks/batch",
    ):
        assert f'route="{route}",status="200"' in page  # The request got past validation, to the models.
