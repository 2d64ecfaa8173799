// Command behest runs AI agents' work without giving any agent standing authority.
package main

import (
	"os"

	"behest/internal/cli"
	"behest/internal/connector/broker"
	"behest/internal/sandbox"
)

func main() {
	sandbox.Init()
	broker.Init()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
