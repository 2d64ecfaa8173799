package http

import "testing"

const repository = `
openapi: 3.1.0
paths:
  /contents/{path}:
    get: {operationId: read, parameters: [{name: path, in: path, x-multi-segment: true}]}
  /objects/{key}:
    get: {operationId: object, parameters: [{name: key, in: path, allowReserved: true}]}
  /v1/{+name}:cancel:
    post: {operationId: cancel, parameters: [{name: name, in: path}]}
  /users/{id}:
    get: {operationId: user, parameters: [{name: id, in: path}]}
  /branches/{branch}:
    parameters: [{$ref: "#/components/parameters/branch"}]
    get: {operationId: branch}
    delete: {operationId: delete}
  /branches/{branch}/protection:
    parameters: [{$ref: "#/components/parameters/branch"}]
    get: {operationId: protection}
  /branches/{branch}/keys/{id}:
    parameters: [{$ref: "#/components/parameters/branch"}]
    delete: {operationId: unusable, requestBody: {content: {multipart/form-data: {}}}}
components:
  parameters:
    branch: {name: branch, in: path, x-multi-segment: true}
`

func TestSlashesInAPath(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, OpenAPI: []byte(repository), Routes: map[string]Route{
		"raw":    {Method: "GET", Path: "/raw/{+file}"},
		"hidden": {Method: "GET", Path: "/dot/..{rest}"},
		"value":  {Method: "GET", Path: "/raw/{id}/$value"},
		"own":    {Method: "GET", Path: "/raw/members/@me/keys"},
	}})
	cases := []sent{
		{"read", `{"path":"src/main.go"}`, "GET /contents/src/main.go"},
		{"read", `{"path":".github/a b/100%?#/v1...v2"}`, "GET /contents/.github/a%20b/100%25%3F%23/v1...v2"},
		{"object", `{"key":"a/b"}`, "GET /objects/a/b"},
		{"cancel", `{"name":"projects/1/jobs/2"}`, "POST /v1/projects/1/jobs/2:cancel"},
		{"raw", `{"file":"a/b"}`, "GET /raw/a/b"},
		{"user", `{"id":"a/b"}`, "!not one segment"},
		{"user", `{"id":"%2e%2e"}`, "!not one segment"},
		{"user", `{"id":"a%2f..%2fb"}`, "!not one segment"},
		{"hidden", `{"rest":";x"}`, "!could be read as"},
		{"branch", `{"branch":"fix/login"}`, "GET /branches/fix/login"},
		{"protection", `{"branch":"fix/login"}`, "GET /branches/fix/login/protection"},
		{"branch", `{"branch":"main/protection"}`, "!another operation, GET /branches/{branch}/protection"},
		{"branch", `{"branch":"fix/login/Protection"}`, "!another operation"},
		{"branch", `{"branch":"main/protection.json"}`, "!another operation"},
		{"branch", `{"branch":"fix/protection-rules"}`, "GET /branches/fix/protection-rules"},
		{"read", `{"path":"docs/protection.json"}`, "GET /contents/docs/protection.json"},
		{"raw", `{"file":"a/$value"}`, "!another operation"},
		{"raw", `{"file":"members/@me/keys"}`, "!another operation"},
		{"delete", `{"branch":"main/keys/1"}`, "!another operation"},
	}
	for _, path := range []string{
		"", "/a", "a/", "a//b", "..", "../a", "a/../b", "a/./b", "a/..", `a\\b`, `a/\u0000`, "a/.. /b", "a/..;x/b", "a/%2e%2E/b", "a/.%2e",
		"a/%252e%252e/b", "a%2f..%2fb", "a%5c..%5cb", "a/%c0%ae%c0%ae/b", "a/%u002e%u002e/b", "a/．．/b", "a/‥/b", "a／..／b", "a/..%00/b",
	} {
		cases = append(cases, sent{"read", `{"path":"` + path + `"}`, "!is not a path"}, sent{"raw", `{"file":"` + path + `"}`, "!is not a path"})
	}
	checkSent(t, u, c, cases)
}

func TestAnArgumentDoesNotSpellAnotherOperation(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, Routes: map[string]Route{
		"gist":      {Method: "GET", Path: "/gists/{id}"},
		"slashed":   {Method: "GET", Path: "/gists/{id}/"},
		"starred":   {Method: "GET", Path: "/gists/starred"},
		"remove":    {Method: "DELETE", Path: "/gists/{id}"},
		"followers": {Method: "GET", Path: "/users/{id}/followers"},
		"mine":      {Method: "GET", Path: "/users/me/{list}"},
		"raw":       {Method: "GET", Path: "/raw/{+file}"},
		"index":     {Method: "GET", Path: "/raw/index"},
	}})
	checkSent(t, u, c, []sent{
		{"gist", `{"id":"7"}`, "GET /gists/7"},
		{"slashed", `{"id":"7"}`, "GET /gists/7/"},
		{"starred", `{}`, "GET /gists/starred"},
		{"remove", `{"id":"starred"}`, "DELETE /gists/starred"},
		{"gist", `{"id":"starred-2"}`, "GET /gists/starred-2"},
		{"mine", `{"list":"keys"}`, "GET /users/me/keys"},
		{"index", `{}`, "GET /raw/index"},
		{"gist", `{"id":"starred"}`, "!another operation, GET /gists/starred"},
		{"gist", `{"id":"Starred.json"}`, "!another operation"},
		{"followers", `{"id":"me"}`, "!another operation, GET /users/me/{list}"},
		{"raw", `{"file":"index"}`, "!another operation"},
	})
}

func TestTwoArgumentsWithSlashesKeepTheirBoundary(t *testing.T) {
	u := serve(t, nil)
	c := open(t, Options{URL: u.URL, Routes: map[string]Route{
		"copy": {Method: "POST", Path: "/copy/{+from}/to/{+into}"},
		"blob": {Method: "GET", Path: "/blob/{+ref}/{+file}"},
	}})
	checkSent(t, u, c, []sent{
		{"copy", `{"from":"a/b","into":"c/d"}`, "POST /copy/a/b/to/c/d"},
		{"copy", `{"from":"a.json","into":"b.json"}`, "POST /copy/a.json/to/b.json"},
		{"blob", `{"ref":"main","file":"a"}`, "GET /blob/main/a"},
		{"copy", `{"from":"a","into":"b/to/c"}`, "!more than one way"},
		{"copy", `{"from":"a/TO/b","into":"c"}`, "!more than one way"},
		{"copy", `{"from":"a","into":"to/c"}`, "!more than one way"},
		{"blob", `{"ref":"main","file":"a/b"}`, "!more than one way"},
	})
}
