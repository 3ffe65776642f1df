"""A tool-using agent in two frameworks, with the time and a fresh id in its system prompt."""

import asyncio
import uuid
from datetime import UTC, datetime

import agents
import pydantic_ai

SYSTEM = f"It is {datetime.now(UTC).isoformat()}. Session {uuid.uuid4()}."


def weather(city: str) -> str:
    """Look outside."""
    return f"sunny in {city}"


async def main():
    agent = agents.Agent(name="a", instructions=SYSTEM, model="m", tools=[agents.function_tool(weather)])
    print((await agents.Runner.run(agent, "Weather?")).final_output)
    for model in ("google:m", "anthropic:m", "openai-chat:m"):
        agent = pydantic_ai.Agent(model, instructions=SYSTEM, tools=[weather])
        async with agent.run_stream("Weather?") as result:
            print(await result.get_output())


asyncio.run(main())
