package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/watch/notify"
)

func (a *app) notify() *cobra.Command {
	return family("notify", "Look at and try the receivers of notifications", a.listReceivers(), a.testReceivers(), a.signingSecret())
}

func (a *app) listReceivers() *cobra.Command {
	return command("list", "Say how each receiver is doing", func([]string) error {
		all, err := a.api.Receivers()
		if err != nil {
			return err
		}
		a.present(all, func() { a.printReceivers(all) })
		return nil
	})
}

func (a *app) printReceivers(all []notify.Status) {
	if len(all) == 0 {
		linef(a.out, "behest.yaml names no receiver under notify.")
		return
	}
	rows := [][]string{{"NAME", "KIND", "ON", "WAITING", "PROBLEM"}}
	for _, r := range all {
		rows = append(rows, []string{r.Name, r.Kind, strings.Join(r.On, ","), strconv.Itoa(r.Backlog), r.Problem})
	}
	table(a.out, rows)
}

func (a *app) testReceivers() *cobra.Command {
	return command("test [NAME]", "Send a test message to one receiver, or to all", func(args []string) error {
		results, err := a.api.TestReceivers(args[0])
		if err != nil {
			return err
		}
		var rows [][]string
		allSent := true
		for _, result := range results {
			state := "sent"
			if !result.OK {
				state = "failed"
				allSent = false
			}
			rows = append(rows, []string{state, result.Name, result.Error})
		}
		a.present(results, func() { table(a.out, rows) })
		if !allSent {
			return exitFailed
		}
		return nil
	})
}

func (a *app) signingSecret() *cobra.Command {
	return command("secret", "Print the secret that verifies this home's webhooks", func([]string) error {
		secret, err := a.api.SigningSecret()
		if err != nil {
			return err
		}
		a.presentf(secret, "%s", secret.Secret)
		return nil
	})
}

func (a *app) metrics() *cobra.Command {
	token := command("token", "Print the token that opens /metrics, and nothing else", func([]string) error {
		token, err := a.api.ScrapeToken()
		if err != nil {
			return err
		}
		a.presentf(token, "%s", token.Token)
		return nil
	})
	return family("metrics", "Let Prometheus scrape this server", token)
}
