"""A command that runs beside another gives its result, or its reason and an error."""

import pytest

from workflows.commands.background import in_background
from workflows.errors import RunError


@pytest.mark.slow
def test_a_failure_is_passed_on_with_its_reason(tmp_path, capsys):
    with in_background("check", "nrms", tmp_path / "missing") as result, pytest.raises(RunError, match="check"):
        result()
    assert "missing" in capsys.readouterr().err
