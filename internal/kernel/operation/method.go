package operation

// The reads that stand for MCP's methods other than tools/call. A colon is in no
// well-formed tool's name, and unlike a slash it is matched by a glob's star.
const (
	ListResources = "resources:list"
	ListTemplates = "resources:templates"
	ReadResource  = "resources:read"
	ListPrompts   = "prompts:list"
	GetPrompt     = "prompts:get"
	Complete      = "completion:complete"
)

// IsMethod reports whether an operation, by its whole name, is one of those.
func IsMethod(name string) bool {
	_, short := Split(name)
	switch short {
	case ListResources, ListTemplates, ReadResource, ListPrompts, GetPrompt, Complete:
		return true
	}
	return false
}
