package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"behest/bench/figure"
	"behest/internal/store/storetest"
)

// gauge reads a running total of what the database has used.
type gauge struct {
	measure, unit string
	read          func() (float64, error)
}

// stepsOnPostgres gives both sides one server with its default, durable settings.
func stepsOnPostgres(r *rig) ([]figure.Comparison, error) {
	server, err := storetest.Start()
	if err != nil {
		return nil, err
	}
	r.undo = append(r.undo, server.Close)
	url, err := server.Schema()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(r.ctx, server.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(r.ctx)
	return steps(r, "PostgreSQL", fmt.Sprintf("database: %q\n", url), server.URL, figure.AtLeast(1.2),
		gauge{"PostgreSQL's CPU, a step with an effect", "µs", func() (float64, error) { return postgresCPU(server.Dir) }},
		gauge{"PostgreSQL's WAL, a step with an effect", "kB", func() (kB float64, err error) {
			err = conn.QueryRow(r.ctx, `SELECT (pg_current_wal_lsn() - '0/0')::float8 / 1000`).Scan(&kB)
			return kB, err
		}})
}

// postgresCPU is the microseconds used by all of a server's processes, those that have ended too.
func postgresCPU(dir string) (micros float64, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
	if err != nil {
		return 0, err
	}
	parent, _, _ := strings.Cut(string(text), "\n")
	children, err := os.ReadFile(fmt.Sprintf("/proc/%s/task/%[1]s/children", parent))
	if err != nil {
		return 0, err
	}
	stat, err := os.ReadFile("/proc/" + parent + "/stat")
	if err != nil {
		return 0, err
	}
	// Its own user and system time and those of its ended children, in hundredths of a second.
	for _, ticks := range strings.Fields(string(stat))[13:17] {
		n, _ := strconv.Atoi(ticks)
		micros += float64(n) * 1e4
	}
	for _, child := range strings.Fields(string(children)) {
		pid, _ := strconv.Atoi(child)
		used, _ := cpuTime(pid) // It may have just ended.
		micros += float64(used.Microseconds())
	}
	return micros, nil
}

// watch gives a series that will hold what each of the side's operations used, round by round.
func (g gauge) watch(s *side) *figure.Series {
	used := &figure.Series{Name: s.Name, Failure: "not measured"}
	round := s.round
	warm := false
	s.round = func() (float64, int, error) {
		before, err := g.read()
		if err != nil {
			return 0, 0, err
		}
		value, operations, err := round()
		if err != nil {
			return 0, 0, err
		}
		after, err := g.read()
		if err != nil {
			return 0, 0, err
		}
		if warm {
			used.Rounds = append(used.Rounds, (after-before)/float64(operations))
			used.Failure = ""
		}
		warm = true
		return value, operations, nil
	}
	return used
}
