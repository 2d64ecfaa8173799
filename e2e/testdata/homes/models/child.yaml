purpose: Ask a model in a child run
budget: {USD: 0.5}
permits: [{op: claude.chat}]
steps: {ask: {model: {connector: claude, prompt: Answer.}, output: {why: {type: string}, answer: {type: number}}}}
