import asyncio

import pytest
from summarize import summarize


def test_a_made_up_answer(fake_claude):
    claude = fake_claude("hello", say="Short.")
    assert asyncio.run(summarize("a long text")) == "Short."
    assert claude.calls[0]["turns"][0]["prompt"].endswith("a long text")


def test_an_overloaded_api(fake_claude):
    fake_claude("api/overloaded")
    with pytest.raises(Exception, match="529"):
        asyncio.run(summarize("a long text"))


@pytest.mark.claude_cassette(script="../summary.toml")
def test_a_recorded_answer():
    assert asyncio.run(summarize("The quick brown fox jumps.")) == "A fox jumps."
