listen: 127.0.0.1:0
connectors:
  gpt: {model: {api: openai, url: "http://127.0.0.1:35257/v1", name: m, price: {input: 2, output: 10, unit: USD}}}
  claude: {model: {api: anthropic, url: "http://127.0.0.1:35257/v1", name: m, price: {input: 2, output: 10, unit: USD}}}
