"""Asks for a text and a typed answer, which the CLI must write to randomly named files."""

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai_claude_code import ClaudeCodeModel, ClaudeCodeProvider


class City(BaseModel):
    name: str
    rivers: list[str]


provider = ClaudeCodeProvider({"use_sandbox_runtime": False})
model = ClaudeCodeModel("sonnet", provider=provider)
for agent, prompt in [(Agent(model), "Say hello."), (Agent(model, output_type=City), "A city?")]:
    result = agent.run_sync(prompt)
    usage = result.usage()
    print(repr(result.output), usage.input_tokens, usage.output_tokens, usage.details["num_turns"])
