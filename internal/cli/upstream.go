package cli

import (
	"encoding/json"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"behest/internal/record/act"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/server/connectors"
)

// upstream is what the server starts in place of an MCP server that has a sandbox.
func (a *app) upstream() *cobra.Command {
	return &cobra.Command{Use: connectors.UpstreamCommand + " SANDBOX FOLDER COMMAND…", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(3),
		RunE: func(c *cobra.Command, args []string) error {
			var limits act.Sandbox
			if err := json.Unmarshal([]byte(args[0]), &limits); err != nil {
				return err
			}
			spec, err := process.Spec(limits, string(a.home))
			if err != nil {
				return err
			}
			if args[1] != "" {
				spec.Dir = args[1]
			}
			spec.Command, spec.Env = args[2:], map[string]string{}
			spec.Stdin, spec.Stdout, spec.Stderr = a.stdin, a.raw, os.Stderr
			for _, variable := range os.Environ() {
				if own, ok := strings.CutPrefix(variable, connectors.UpstreamPrefix); ok {
					name, setting, _ := strings.Cut(own, "=")
					spec.Env[name] = setting
				}
			}
			ctx, stop := signal.NotifyContext(c.Context(), syscall.SIGTERM)
			defer stop()
			code, err := sandbox.Run(ctx, spec)
			if err != nil {
				return err
			}
			return exit(code)
		}}
}
