package mcp

import "os"

var inherited = []string{
	// What programs need to run at all, on unix and on Windows.
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR",
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES",
	"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
	// The machine's proxy.
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy", "NODE_USE_ENV_PROXY",
	// The authorities that the machine trusts.
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
	"GIT_SSL_CAINFO", "PIP_CERT", "UV_NATIVE_TLS", "npm_config_cafile", "NPM_CONFIG_CAFILE", "AWS_CA_BUNDLE", "DENO_CERT",
}

// Inherited gives those of this process's variables that a child gets.
func Inherited() map[string]string {
	env := map[string]string{}
	for _, name := range inherited {
		if setting, ok := os.LookupEnv(name); ok {
			env[name] = setting
		}
	}
	return env
}

// environment is never nil, which to package exec would mean all of Behest's own. A later setting of a name holds.
func environment(extra map[string]string) []string {
	env := []string{}
	for _, settings := range []map[string]string{Inherited(), extra} {
		for name, setting := range settings {
			env = append(env, name+"="+setting)
		}
	}
	return env
}
