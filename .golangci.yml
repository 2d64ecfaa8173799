version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, exhaustive, forbidigo, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      # States are held to it. An entry's kinds and libraries' types are too many for any one switch to want.
      ignore-enum-types: 'entry\.Kind$|decision\.Code$|access\.Action$|yaml\.Kind$|ast\.ExprKind$|jsontext\.Kind$|reflect\.Kind$'
    # The import rules of docs/architecture.md, by their numbers. Tests may import what they need.
    depguard:
      rules:
        1-the-kernel-does-no-io:
          list-mode: strict
          files: ["**/internal/kernel/**", "!$test"]
          allow: [
            behest/internal/kernel/,
            bytes$, cmp$, crypto/sha256$, encoding/base64$, encoding/binary$, encoding/hex$, encoding/json$, errors$, fmt$, html$, io$,
            maps$, net/netip$,
            math$, math/big$, regexp/syntax$,
            net/url$, path$, path/filepath$, reflect$, regexp$, slices$, sort$, strconv$, strings$, sync$, time$, unicode$, unicode/utf8$, unicode/utf16$,
            cel.dev/cel-go/, github.com/bmatcuk/doublestar/v4$, github.com/cockroachdb/apd/v3$,
            github.com/go-json-experiment/json/jsontext$, github.com/hashicorp/golang-lru/v2$,
            github.com/santhosh-tekuri/jsonschema/v6$, github.com/santhosh-tekuri/jsonschema/v6/kind$,
            golang.org/x/net/idna$, golang.org/x/net/publicsuffix$, golang.org/x/text/,
          ]
        1-the-record-and-the-flow-do-no-io:
          list-mode: strict
          files: ["**/internal/record/**", "**/internal/run/flow/**", "!$test"]
          allow: [
            behest/internal/kernel/, behest/internal/record/, behest/internal/problem$,
            bytes$, cmp$, crypto/sha256$, encoding/json$, errors$, fmt$, hash/fnv$, iter$, maps$, reflect$, slices$, strconv$, strings$, sync$, time$,
          ]
        1-the-loader-knows-nothing-of-the-server:
          list-mode: lax
          files: ["**/internal/load/**", "!$test"]
          allow: [behest/internal/kernel/, behest/internal/record/, behest/internal/load/, behest/internal/problem$]
          deny: [{pkg: behest/, desc: "the loader imports only kernel, record and problem"}]
        3-only-the-wiring-imports-the-vault:
          files: ["$all", "!$test", "!**/internal/server/*.go"]
          deny: [{pkg: behest/internal/secret/vault, desc: "only package server imports the vault; take what you need of it"}]
        4-only-the-gate-and-upstream-know-connectors:
          # A program that serves is started again as each of its brokers, so its main file calls broker.Init.
          files: ["$all", "!$test", "!**/internal/{gate,upstream,connector,server}/**", "!**/cmd/**", "!**/bench/main.go", "!**/e2e/**"]
          deny: [{pkg: behest/internal/connector, desc: "reach the world through the gate"}]
        5-a-brokered-connector-knows-nothing-of-the-core:
          list-mode: lax
          files: ["**/internal/connector/**", "!**/internal/connector/{broker,pool,memory}/**", "!$test"]
          allow: [behest/internal/kernel/, behest/internal/connector, behest/internal/panics$]
          deny: [{pkg: behest/, desc: "a connector in a broker has only the kernel"}]
        5-a-broker-knows-nothing-of-the-core:
          list-mode: lax
          files: ["**/internal/connector/broker/**", "!$test"]
          allow: [behest/internal/kernel/, behest/internal/connector, behest/internal/sandbox$, behest/internal/panics$]
          deny: [{pkg: behest/, desc: "a broker has only the kernel, the connectors and the sandbox"}]
        6-what-only-reads-reaches-nothing:
          list-mode: lax
          files: ["**/internal/{audit,learn,watch}/**", "!$test"]
          allow: [behest/internal/run/flow$, behest/internal/run/runner$]
          deny:
            - {pkg: behest/internal/gate, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/upstream, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/door, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/run, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/secret/vault, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/secret/oauth, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/secret/granttoken, desc: "audit, learn and watch only read"}
            - {pkg: behest/internal/secret/login, desc: "audit, learn and watch only read"}
        6-replay-shares-a-runner-that-reaches-nothing:
          list-mode: lax
          files: ["**/internal/run/runner/**", "**/internal/door/mcp/{query,astool}/**", "!$test"]
          allow: [behest/internal/door/mcp/query$, behest/internal/door/mcp/astool$]
          deny:
            - {pkg: behest/internal/gate, desc: "replay runs this code, and must reach nothing"}
            - {pkg: behest/internal/upstream, desc: "replay runs this code, and must reach nothing"}
            - {pkg: behest/internal/door, desc: "replay runs this code, and must reach nothing"}
            - {pkg: behest/internal/ledger, desc: "replay runs this code, and must reach nothing"}
        8-the-commands-are-clients:
          list-mode: lax
          files: ["**/internal/cli/**", "!**/internal/cli/{serve,migrate,backup}.go", "!$test"]
          allow: [behest/internal/door/api/wire$, behest/internal/door/api/client$, behest/internal/server/home$, behest/internal/secret/detect$]
          deny:
            - {pkg: behest/internal/auth, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/door, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/gate, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/run, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/secret, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/server, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/store, desc: "a command asks the server through door/api/client"}
            - {pkg: behest/internal/upstream, desc: "a command asks the server through door/api/client"}
        9-only-the-store-knows-river:
          files: ["$all", "!**/internal/store/**", "!$test"]
          deny: [{pkg: github.com/riverqueue, desc: "use store/jobs"}]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After.*|New.*|Tick)|fmt\.(Print|Scan).*)$
          msg: "rule 1, clock: pure code and the loader read no clock"
        - pattern: ^(time\.(Local|LoadLocation)|(filepath|doublestar)\.(Abs|EvalSymlinks|Glob.*|FilepathGlob|Walk.*))$
          msg: "rule 1, files: pure code does no I/O"
        - pattern: ^ledger\.(Tx|Ledger|Open)$
          msg: "rule 2: this package gets a ledger.View"
        - pattern: ^server\.Server\.Ledger$
          msg: "rule 2, tests: only a test takes the ledger from a server"
        - pattern: ^keys\.(Master|NewMaster|LoadMaster)$
          msg: "rule 3: take a derived key"
        - pattern: \.Do$
          pkg: ^behest/internal/(connector(/.*)?|server/connectors)$
          msg: "rule 4, calls: only the gate calls a connector"
        - pattern: (Connector\.Tools|Prober\.Probe)$
          pkg: ^behest/internal/connector$
          msg: "rule 4, lists: only upstream lists or probes a connector"
        - pattern: ^(mcp|http|httpapi|model|web|files)\.New$
          pkg: ^behest/internal/connector/
          msg: "rule 4, builds: only a broker builds a connector that reaches outside"
        - pattern: ^decision\.UncheckedWarrant$
          msg: "rule 4, builds: only a broker makes a warrant with no decision"
        - pattern: ^decision\.Owner$
          msg: "rule 7: ask auth/access who may do what"
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: "_test\\.go$|^internal/.*test/|^e2e/|^bench/"}
      - {linters: [forbidigo], text: "rule 1, clock:", path-except: ^internal/(kernel|record|run/flow|load)/}
      - {linters: [forbidigo], text: "rule 1, files:", path-except: ^internal/(kernel|record|run/flow)/}
      - {linters: [forbidigo], text: "rule 2:", path: ^internal/(ledger|gate|run|auth|secret|upstream|server|door/bridge|door/signals)/}
      - {linters: [forbidigo], text: "rule 3:", path: "^internal/(secret/keys/|server/([a-z]+\\.go|storage/|migrate/|backup/))"}
      - {linters: [forbidigo], text: "rule 4, calls:", path: "^internal/(gate/(flight|receipt_probe)\\.go|connector/|server/connectors/inrun\\.go)"}
      - {linters: [forbidigo], text: "rule 4, lists:", path: ^internal/(upstream|connector|server/connectors)/}
      - {linters: [forbidigo], text: "rule 4, builds:", path: ^internal/connector/broker/}
      # This reads a file for an approver's diff, and makes no call.
      - {linters: [forbidigo], text: "rule 4, builds:", path: "^internal/connector/files/content\\.go"}
      # These name the role in order to create, count or stand in for its holders.
      - {linters: [forbidigo], text: "rule 7:", path: "^internal/(auth/(access|people)/|kernel/|load/config/reader\\.go|server/(enrol|doctor/doctor)\\.go)"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
