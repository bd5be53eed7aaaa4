from pathlib import Path

import pytest
from markdown_cases import cases, run_case


@pytest.mark.parametrize(("files", "rule"), list(cases(Path(__file__).parent)))
def test_case(tmp_path, files, rule):
    run_case(tmp_path, files, rule)
