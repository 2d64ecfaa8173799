version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        the-kernel-does-no-io:
          list-mode: strict
          files: ["**/internal/kernel/**", "!$test"]
          allow: [
            behest/internal/kernel/,
            bytes$, cmp$, crypto/sha256$, encoding/hex$, encoding/json$, errors$, fmt$, html$, io$, maps$, net/netip$, net/url$,
            path$, path/filepath$, reflect$, regexp$, slices$, sort$, strconv$, strings$, sync$, time$, unicode/utf8$,
            cel.dev/cel-go/, github.com/bmatcuk/doublestar/v4$, github.com/cockroachdb/apd/v3$,
            github.com/go-json-experiment/json/jsontext$, github.com/hashicorp/golang-lru/v2$,
            github.com/santhosh-tekuri/jsonschema/v6$, golang.org/x/net/idna$, golang.org/x/net/publicsuffix$, golang.org/x/text/,
          ]
        only-the-wiring-imports-the-vault:
          files: ["$all", "!**/internal/server/**", "!**/internal/secret/vault/**"]
          deny: [{pkg: behest/internal/secret/vault, desc: "only internal/server may import the vault; take a resolver instead"}]
        only-the-gate-calls-a-connector:
          files: ["$all", "!**/internal/gate/**", "!**/internal/connector/**", "!**/internal/server/**"]
          deny: [{pkg: behest/internal/connector, desc: "only the gate calls a connector, and only the wiring builds one"}]
        the-coordinator-imports-no-connector:
          files: ["**/internal/run/**"]
          deny: [{pkg: behest/internal/connector, desc: "the coordinator reaches the world through the gate"}]
        a-drill-touches-nothing:
          list-mode: strict
          files: ["**/internal/learn/drill/**", "!$test"]
          allow: [
            behest/internal/kernel/, behest/internal/auth/access$, behest/internal/audit/report$, behest/internal/ledger$,
            behest/internal/auth/people$, behest/internal/problem$, behest/internal/store$,
            cmp$, context$, crypto/rand$, embed$, encoding/json$, errors$, fmt$, maps$, math/rand/v2$, net/url$, path$,
            regexp$, slices$, strings$, sync$, time$,
          ]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After.*|New.*|Tick|Local|LoadLocation)|fmt\.(Print|Scan).*|(filepath|doublestar)\.(Abs|EvalSymlinks|Glob.*|FilepathGlob|Walk.*))$
          msg: "kernel: no clock and no I/O"
        - pattern: \.Do$
          pkg: ^behest/internal/(connector(/.*)?|server)$
          msg: "gate: only the gate calls a connector"
        - pattern: ^decision\.Owner$
          msg: "access: ask internal/auth/access who may do what"
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], text: "kernel: ", path-except: ^internal/kernel/}
      - {linters: [forbidigo], text: "gate: ", path: ^internal/(gate|connector)/}
      # These name the role in order to create, count or stand in for its holders.
      - {linters: [forbidigo], text: "access: ", path: "_test\\.go$|^bench/|^internal/(access/|kernel/|people/|load/config\\.go|server/(enrol|doctor)\\.go)"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
