"""The pytest plugin, run on small projects. A script stands for the real CLI."""

import os
import shutil
import sys

import pytest
from pip._vendor.distlib.scripts import ScriptMaker

pytest_plugins = ["pytester"]

# It logs the key that it got, and sends a request if it has been given an endpoint.
REAL = """#!python
import contextlib, os, pathlib, sys, urllib.request
if sys.argv[1] == "--version":
    sys.exit()
with pathlib.Path(sys.argv[0]).with_name("keys").open("a") as keys:
    print(os.environ.get("ANTHROPIC_API_KEY", ""), file=keys)
if "ANTHROPIC_BASE_URL" in os.environ:
    with contextlib.suppress(OSError):
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", b"{}")
sys.stdout.buffer.write(b"An answer.\\n")
"""

HOME = "USERPROFILE" if sys.platform == "win32" else "HOME"

PRELUDE = """
import os, subprocess, pytest
def ask(prompt="hi"):
    return subprocess.check_output(["claude", "-p", prompt], stdin=subprocess.DEVNULL, text=True)
"""


@pytest.fixture
def project(pytester, monkeypatch):
    install_real(pytester, REAL)
    monkeypatch.setenv("PATH", str(pytester.path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-users-key")
    pytester.makefile(".toml", s="[[reply]]\ntext = 'An answer.'")
    return pytester


def install_real(project, source):
    """Makes `bin/claude` as pip makes a script, which on Windows is `claude.exe`."""
    project.makefile("", claude=source)
    maker = ScriptMaker(str(project.path), str(project.path / "bin"))
    maker.force = maker.clobber = True
    maker.make("claude")
    (project.path / "claude").unlink()


def run(project, source, *args):
    project.makepyfile(test_a=PRELUDE + source)
    return project.runpytest_subprocess("-q", *args)


def keys(project):
    log = project.path / "bin/keys"
    return log.read_text().split() if log.exists() else []


@pytest.mark.parametrize("scope", ["function", "class", "module", "package", "session"])
@pytest.mark.parametrize("body", ["ask(); yield", "yield; ask()"])
def test_a_fixture_of_any_scope_is_guarded(project, scope, body):
    project.makepyfile(test_z="def test_later(): pass")
    source = f"""
@pytest.fixture(scope="{scope}")
def early(): {body}
def test_a(early, fake_claude):
    fake_claude()
    ask()
"""
    result = run(project, source)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*was blocked*"])
    assert keys(project) and "the-users-key" not in keys(project)


def test_other_modules_keep_their_environment(project):
    project.makepyfile(
        test_z=f"""
        import os
        def test_later():
            assert os.environ[{HOME!r}] == {os.environ[HOME]!r}
            assert os.environ["ANTHROPIC_API_KEY"] == "the-users-key"
            assert "ANTHROPIC_BASE_URL" not in os.environ
        """
    )
    run(project, "def test_a(fake_claude):\n    fake_claude()\n    ask()").assert_outcomes(passed=2)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_an_unknown_keyword_is_an_error_before_anything_runs(project, workers):
    source = "@pytest.mark.claude_cassette(scirpt='s.toml')\ndef test_a(): ask()"
    result = run(project, source, "--claude-record-mode=rewrite", workers)
    result.stdout.fnmatch_lines(["*no keyword `scirpt`: did you mean `script`?"])
    assert result.ret != 0 and keys(project) == []


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_live_recording_says_so_and_has_the_users_key(project, workers):
    source = "@pytest.mark.claude_cassette\ndef test_a(): ask()"
    result = run(project, source, "--claude-record-mode=once", workers)
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*on your own login: its turns are billed*", "*recorded 1 run*"])
    assert keys(project) == ["the-users-key"]


def test_a_scripted_cassette_is_never_recorded_live(project):
    source = "@pytest.mark.claude_cassette({})\ndef test_a(): ask()"
    scripted = source.format("script='s.toml', claude='bin/claude'")
    hint = ["*from its script:", "  pytest --claude-record-mode=once test_a.py::test_a"]
    run(project, scripted).stdout.fnmatch_lines(hint)
    run(project, scripted, "--record-mode", "once").assert_outcomes(passed=1)
    result = run(project, source.format(""), "--claude-record-mode=rewrite")
    result.stdout.fnmatch_lines(["*was recorded from a script, and the marker names none*"])
    assert "the-users-key" not in keys(project)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize(("prompts", "failures"), [(["one", "one"], 0), (["one", "two"], 1)])
def test_a_shared_cassette_is_recorded_once(project, workers, prompts, failures):
    source = f"""
@pytest.mark.claude_cassette("shared.jsonl")
@pytest.mark.parametrize("prompt", {prompts})
def test_a(prompt): ask(prompt)
"""
    result = run(project, source, "--claude-record-mode=rewrite", workers)
    # The test that fails is also told at teardown that its call matched nothing.
    result.assert_outcomes(passed=2 - failures, failed=failures, errors=failures)
    assert len(keys(project)) == 1


def test_any_test_id_has_a_cassette_of_its_own(project):
    source = """
@pytest.mark.claude_cassette
@pytest.mark.parametrize("prompt", ["語" * 90 + "a", "語" * 90 + "b", "../a/b::c", "a\\nb %"])
def test_a(prompt): ask(prompt)
"""
    run(project, source, "--claude-record-mode=once").assert_outcomes(passed=4)
    run(project, source).assert_outcomes(passed=4)
    assert len(list(project.path.glob("cassettes/test_a/*.jsonl"))) == 4


def test_record_mode_stays_with_another_plugin_that_has_it(project):
    project.makeconftest("def pytest_addoption(parser): parser.addoption('--record-mode')")
    source = """
def test_theirs(pytestconfig): assert pytestconfig.getoption("record_mode") == "rewrite"
@pytest.mark.claude_cassette
def test_a(): ask()
"""
    run(project, source, "--record-mode=rewrite").assert_outcomes(passed=1, errors=1)
    assert keys(project) == []


def test_a_marker_records_and_replays_with_its_masks(project):
    source = """
import re, uuid
@pytest.mark.claude_cassette(script="s.toml", claude="bin/claude", mask=re.compile("ID-.+", re.I))
def test_a():
    assert ask(f"id-{uuid.uuid4()}") == "An answer.\\n"
"""
    run(project, source, "--claude-record-mode=once").assert_outcomes(passed=1)
    assert '"masks":["(?i)ID-.+"]' in (project.path / "cassettes/test_a/test_a.jsonl").read_text()
    run(project, source).assert_outcomes(passed=1)
    assert len(keys(project)) == 1


@pytest.mark.skipif(sys.platform == "win32" and not shutil.which("git"), reason="needs git")
def test_a_marker_records_and_replays_with_its_effects(project):
    install_real(project, REAL + "pathlib.Path('made').write_text('new')")
    source = """
@pytest.mark.claude_cassette(script="s.toml", claude="bin/claude", effects=True)
def test_a(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ask()
    assert (tmp_path / "made").read_text() == "new"
"""
    run(project, source, "--claude-record-mode=once").assert_outcomes(passed=1)
    run(project, source).assert_outcomes(passed=1)
    assert len(keys(project)) == 1
