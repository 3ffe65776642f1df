import OpenAI from "openai";

const client = new OpenAI();
const ask = { model: "m", messages: [{ role: "user", content: "Hello" }] };
console.log((await client.chat.completions.create(ask)).choices[0].message.content);
let text = "";
for await (const chunk of await client.chat.completions.create({ ...ask, stream: true })) {
  text += chunk.choices[0].delta.content ?? "";
}
console.log(text);
