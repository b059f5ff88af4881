from claude_agent_sdk import ResultMessage, query


async def summarize(text: str) -> str:
    answer = ""
    async for message in query(prompt=f"Summarize: {text}"):
        if isinstance(message, ResultMessage):
            answer = message.result or ""
    return answer
