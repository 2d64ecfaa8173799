//go:build unix

package profile

import (
	"strings"
	"testing"
)

func TestRegistriesArePassedOnWithNoCredential(t *testing.T) {
	c := newComputer(t)
	c.env["GOPROXY"] = "https://ada:" + planted + "@go.example/mod|https://go2.example:8443,direct"
	c.lay("~/.npmrc = registry=https://npm.example/r/\n@acme:registry=http://acme.example/\n//npm.example/r/:_authToken="+planted,
		"~/.config/pip/pip.conf = [global]\nindex-url = https://pip.example/"+planted+"/simple\n"+
			"extra-index-url =\n  https://a.example/simple?key="+planted,
		"~/.config/uv/uv.toml = [[index]]\nurl = \"https://other.example\"\n"+
			"[[index]]\nurl = \"https://"+planted+"@uv.example/simple\"\ndefault = true",
		"~/.cargo/config.toml = [registry]\ntoken = \""+planted+"\"\n[source.m]\nregistry = \"sparse+https://cargo.example/index/\"")
	task := c.task()
	c.wantNoSecret(task)
	c.wantList("notes", task.notes, "The address of pip's index may hold a credential, so the agent's tools are not told of it.")
	for name, want := range map[string]string{
		"npm_config_registry": "https://npm.example/r/", "PIP_INDEX_URL": "", "PIP_EXTRA_INDEX_URL": "https://a.example/simple",
		"UV_DEFAULT_INDEX": "https://uv.example/simple", "GOPROXY": "https://go.example/mod|https://go2.example:8443,direct",
	} {
		if got := task.Sandbox.Env[name]; got != want {
			t.Errorf("%s is %q", name, got)
		}
	}
	if !strings.Contains(task.script, `"sparse+https://cargo.example/index/"`) {
		t.Errorf("cargo is not told of its mirror:\n%s", task.script)
	}
}

func FuzzNoPasswordIsPassedOn(f *testing.F) {
	for _, seed := range []string{"", "a,b", "12/34", "a@b", "a b", "1|https://x.example/", "#", "?"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		cleaned, _ := withoutCredentials("https://ada:" + before + planted + after + "@npm.example/")
		if strings.Contains(strings.ToLower(cleaned), strings.ToLower(planted)) {
			t.Error(cleaned)
		}
	})
}
