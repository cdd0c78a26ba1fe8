"""Talks to a gateway through the official client, which checks each response against its own types."""

import json
import sys

import openai

address, token = sys.argv[1:]
client = openai.OpenAI(base_url=f"http://{address}/v1", api_key=token, _strict_response_validation=True)
seen = {"models": [model.id for model in client.models.list()], "model": client.models.retrieve("anyy").id}

messages = [{"role": "user", "content": "What is the code?"}]
first = client.chat.completions.create(model="anyy", messages=messages)
seen["first"] = [first.choices[0].message.content, first.usage.total_tokens]

messages += [first.choices[0].message, {"role": "user", "content": "And again?"}]
with client.chat.completions.stream(model="anyy", messages=messages, stream_options={"include_usage": True}) as stream:
    second = stream.get_final_completion()
seen["second"] = [second.choices[0].message.content, second.choices[0].finish_reason, second.usage.total_tokens]

seen["errors"] = []
for key, stream in [(token, False), (token, True), ("wrong", False)]:
    try:
        list(client.with_options(api_key=key).chat.completions.create(model="anyy", messages=messages, stream=stream))
    except openai.APIError as error:
        seen["errors"].append(type(error).__name__)
print(json.dumps(seen))
