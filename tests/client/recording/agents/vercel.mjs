import { anthropic } from "@ai-sdk/anthropic";
import { google } from "@ai-sdk/google";
import { createOpenAI, openai } from "@ai-sdk/openai";
import { generateText } from "ai";

globalThis.AI_SDK_LOG_WARNINGS = false;
const local = createOpenAI({ baseURL: process.argv[2], apiKey: "none" });
for (const model of [anthropic("m"), google("m"), openai("m"), local.chat("m")]) {
  console.log((await generateText({ model, prompt: "Weather?", maxRetries: 0 })).text);
}
