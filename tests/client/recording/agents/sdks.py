"""Uses each provider's own client in every way, and knows nothing of Sealcase."""

import asyncio

import anthropic
import openai
from google import genai

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
RESPOND = {"model": "m", "input": "Hello"}
GENERATE = {"model": "m", "contents": "Hello"}


def synchronous():
    client = openai.OpenAI()
    print(client.chat.completions.create(**ASK).choices[0].message.content)
    print("".join(each.choices[0].delta.content or "" for each in client.chat.completions.create(**ASK, stream=True)))
    print(client.responses.create(**RESPOND).output_text)
    with client.responses.stream(**RESPOND) as stream:
        print(stream.get_final_response().output_text)
    client = anthropic.Anthropic()
    print(client.messages.create(**ASK, max_tokens=9).content[0].text)
    with client.messages.stream(**ASK, max_tokens=9) as stream:
        print("".join(stream.text_stream))
    client = genai.Client()
    print(client.models.generate_content(**GENERATE).text)
    print("".join(each.text for each in client.models.generate_content_stream(**GENERATE)))


async def asynchronous():
    async with openai.AsyncOpenAI() as client:
        print((await client.chat.completions.create(**ASK)).choices[0].message.content)
        chunks = await client.chat.completions.create(**ASK, stream=True)
        print("".join([each.choices[0].delta.content or "" async for each in chunks]))
        print((await client.responses.create(**RESPOND)).output_text)
        async with client.responses.stream(**RESPOND) as stream:
            print((await stream.get_final_response()).output_text)
    async with anthropic.AsyncAnthropic() as client:
        print((await client.messages.create(**ASK, max_tokens=9)).content[0].text)
        async with client.messages.stream(**ASK, max_tokens=9) as stream:
            print(await stream.get_final_text())
    async with genai.Client().aio as client:
        assert client._api_client._use_aiohttp()
        print((await client.models.generate_content(**GENERATE)).text)
        print("".join([each.text async for each in await client.models.generate_content_stream(**GENERATE)]))


synchronous()
asyncio.run(asynchronous())
