"""Times whole pytest tests for `cargo xtask bench`. conftest.py saves the times."""

import subprocess

import pytest
from claude_cassette import tool

READ = tool("Read", file_path="notes.txt")

TESTS = {
    "built-in": (["hello"], {}),
    "mask": (["numbered.jsonl"], {"mask": "[0-9]+"}),
    "short script": ([], {"replies": [READ, "Done."]}),
    "long script": ([], {"replies": [READ] * 999 + ["Done."]}),
}


@pytest.mark.parametrize("_round", range(21))
@pytest.mark.parametrize("name", TESTS)
def test_one_call(fake_claude, name, _round):
    cassettes, options = TESTS[name]
    fake_claude(*cassettes, **options)
    call = ["claude", "-p", "Prompt 7", "--output-format", "stream-json", "--verbose"]
    subprocess.run(call, stdin=subprocess.DEVNULL, capture_output=True, check=True)
