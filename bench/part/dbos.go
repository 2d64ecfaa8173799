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
func serveDBOS(address, database, bank string) (err error) {
	config := dbos.Config{AppName: "bench", Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	if strings.HasPrefix(database, "postgres://") {
		config.DatabaseURL = database
	} else if config.SQLiteSystemDB, err = openDurable(database); err != nil { // DBOS's own pool does not sync its commits.
		return err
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
			run, err := dbos.RunWorkflow(ctx, workflow, steps)
			if err == nil {
				steps, err = run.GetResult()
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			fmt.Fprint(w, steps)
		})
	}
	if err = dbos.Launch(ctx); err == nil && config.SQLiteSystemDB != nil {
		err = checkDurable(config.SQLiteSystemDB)
	}
	if err != nil {
		return err
	}
	return http.ListenAndServe(address, mux)
}

func count(ctx dbos.Context, steps int) (done int, err error) {
	for done < steps && err == nil {
		done, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return done + 1, nil })
	}
	return done, err
}

type payer struct {
	bank   string
	client *http.Client
}

// pay records each payment once it is made. After a crash, the last may be made again.
func (p *payer) pay(ctx dbos.Context, steps int) (done int, err error) {
	for ; done < steps && err == nil; done++ {
		err = p.send(ctx, payment(done))
	}
	return done, err
}

// intend also records each payment before it is made, as Behest does.
func (p *payer) intend(ctx dbos.Context, steps int) (done int, err error) {
	for ; done < steps && err == nil; done++ {
		var args string
		if args, err = dbos.RunAsStep(ctx, func(context.Context) (string, error) { return payment(done), nil }); err == nil {
			err = p.send(ctx, args)
		}
	}
	return done, err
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
