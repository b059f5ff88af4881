"""One prompt from stdin through pydantic-ai-claude-code, for `conform --black-box`."""

import sys

from pydantic_ai import Agent
from pydantic_ai_claude_code import ClaudeCodeModel, ClaudeCodeProvider

# By default it sleeps until a usage limit resets, which is hours.
provider = ClaudeCodeProvider({"use_sandbox_runtime": False, "retry_on_rate_limit": False})
try:
    print(Agent(ClaudeCodeModel("sonnet", provider=provider)).run_sync(sys.stdin.read()).output)
except RuntimeError as error:
    sys.exit(str(error))
