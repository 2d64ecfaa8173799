package part

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // its dialect
)

// serveDBOS runs a workflow for each POST /NAME?steps=N, and answers with the steps that it took.
func serveDBOS(address, database, bank string) error {
	config := dbos.Config{AppName: "bench", Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	if strings.HasPrefix(database, "postgres://") {
		config.DatabaseURL = database
	} else {
		db, err := openDurable(database) // DBOS's own pool does not sync its commits.
		if err != nil {
			return err
		}
		config.SQLiteSystemDB = db
	}
	ctx, err := dbos.NewContext(context.Background(), config)
	if err != nil {
		return err
	}
	p := &payer{bank: bank, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	mux := http.NewServeMux()
	for name, workflow := range map[string]dbos.Workflow[int, int]{"count": count, "pay": p.pay, "intend": p.intend} {
		dbos.RegisterWorkflow(ctx, workflow)
		mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
			steps, _ := strconv.Atoi(r.FormValue("steps"))
			done, err := runWorkflow(ctx, workflow, steps)
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			fmt.Fprint(w, done)
		})
	}
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	if config.SQLiteSystemDB != nil {
		if err := checkDurable(config.SQLiteSystemDB); err != nil {
			return err
		}
	}
	return http.ListenAndServe(address, mux)
}

func runWorkflow(ctx dbos.Context, workflow dbos.Workflow[int, int], steps int) (int, error) {
	run, err := dbos.RunWorkflow(ctx, workflow, steps)
	if err != nil {
		return 0, err
	}
	return run.GetResult()
}

func count(ctx dbos.Context, steps int) (int, error) {
	done := 0
	for done < steps {
		next, err := dbos.RunAsStep(ctx, func(context.Context) (int, error) { return done + 1, nil })
		if err != nil {
			return done, err
		}
		done = next
	}
	return done, nil
}

type payer struct {
	bank   string
	client *http.Client
}

// pay records each payment once it is made. After a crash, the last may be made again.
func (p *payer) pay(ctx dbos.Context, steps int) (int, error) {
	for done := range steps {
		if err := p.send(ctx, payment(done)); err != nil {
			return done, err
		}
	}
	return steps, nil
}

// intend also records each payment before it is made, as Behest does.
func (p *payer) intend(ctx dbos.Context, steps int) (int, error) {
	for done := range steps {
		args, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return payment(done), nil })
		if err != nil {
			return done, err
		}
		if err := p.send(ctx, args); err != nil {
			return done, err
		}
	}
	return steps, nil
}

func payment(n int) string {
	return fmt.Sprintf(`{"iban":"DE02120300000000202051","amount":123.45,"currency":"EUR","memo":"Invoice %d"}`, n)
}

func (p *payer) send(ctx dbos.Context, args string) error {
	_, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) {
		response, err := p.client.Post(p.bank+"/transfer", "application/json", strings.NewReader(args))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		receipt, err := io.ReadAll(response.Body)
		return string(receipt), err
	})
	return err
}
