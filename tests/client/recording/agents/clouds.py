"""Asks for the weather through each cloud's own client, at the address that the client works out for itself."""

import json

import anthropic
import boto3
import openai
from google import genai
from google.oauth2.credentials import Credentials

ASK = [{"role": "user", "content": "Weather?"}]

for client in (openai.OpenAI(), openai.AzureOpenAI()):
    chunks = client.chat.completions.create(model="m", messages=ASK, stream=True)
    print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))

vertex = anthropic.AnthropicVertex(region="us-east5", project_id="shop", access_token="t")
for client in (anthropic.Anthropic(), anthropic.AnthropicBedrock(), vertex):
    events = client.messages.create(model="m", max_tokens=9, messages=ASK, stream=True)
    print("".join(event.delta.text for event in events if event.type == "content_block_delta"))

# It has no token yet, and first asks Google for one.
login = Credentials(None, "r", token_uri="https://oauth2.googleapis.com/token", client_id="c", client_secret="s")
for client in (genai.Client(), genai.Client(vertexai=True, project="shop", location="us-east5", credentials=login)):
    print(client.models.generate_content(model="m", contents="Weather?").text)

bedrock = boto3.client("bedrock-runtime")
messages = [{"role": "user", "content": [{"text": "Weather?"}]}]
print(bedrock.converse(modelId="m:0", messages=messages)["output"]["message"]["content"][0]["text"])
events = bedrock.converse_stream(modelId="m:0", messages=messages)["stream"]
deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
print(json.loads("".join(delta["toolUse"]["input"] for delta in deltas)))
