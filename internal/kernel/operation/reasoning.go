package operation

// SpentOnReasoning ends the error of a model call whose reasoning left no room for a reply. A model Act
// reads it from the ledger to decide whether to ask again with more room, so its words must not change.
const SpentOnReasoning = "max_tokens counts the model's reasoning too, so raise it"
