package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/watch/notify"
)

func (a *app) notify() *cobra.Command {
	list := command("list", "Say how each receiver is doing", func([]string) error {
		return do(a, "GET /notify", nil, func(all []notify.Status) {
			if len(all) == 0 {
				linef(a.out, "behest.yaml names no receiver under notify.")
				return
			}
			rows := [][]string{{"NAME", "KIND", "ON", "WAITING", "PROBLEM"}}
			for _, r := range all {
				rows = append(rows, []string{r.Name, r.Kind, strings.Join(r.On, ","), strconv.Itoa(r.Backlog), r.Problem})
			}
			table(a.out, rows)
		})
	})
	test := command("test [NAME]", "Send a test message to one receiver, or to all", func(args []string) error {
		trials, err := ask[[]notify.TestResult](a, at("POST /notify/test?name=%s", args[0]), nil)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, t := range trials {
			state := "sent"
			if !t.OK {
				state, err = wire.Failed, exitFailed
			}
			rows = append(rows, []string{state, t.Name, t.Error})
		}
		a.present(trials, func() { table(a.out, rows) })
		return err
	})
	secret := command("secret", "Print the secret that verifies this home's webhooks", func([]string) error {
		return do(a, "GET /notify/secret", nil, func(s wire.SigningSecret) { linef(a.out, "%s", s.Secret) })
	})
	return family("notify", "Look at and try the receivers of notifications", list, test, secret)
}

func (a *app) metrics() *cobra.Command {
	return family("metrics", "Let Prometheus scrape this server", command("token", "Print the token that opens /metrics, and nothing else", func([]string) error {
		return do(a, "GET /metrics/token", nil, func(t wire.ScrapeToken) { linef(a.out, "%s", t.Token) })
	}))
}
