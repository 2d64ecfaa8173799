package main

import (
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"behest/bench/figure"
)

// roundFunc measures once, and says how many operations that took.
type roundFunc func() (value float64, operations int, err error)

// side is one contender in a row.
type side struct {
	figure.Series
	// pid is the process whose CPU time is logged, if it has only one.
	pid   int
	round roundFunc
	peer  bool
}

func ours(name string, pid int, round roundFunc) *side {
	return &side{Series: figure.Series{Name: name}, pid: pid, round: round}
}

// peer readies a side whose failure is reported, and leaves the row its own figure.
func (r *rig) peer(name string, start func(*side) error) *side {
	s := &side{Series: figure.Series{Name: name}, peer: true}
	if r.alone {
		s.Failure = "left out"
		return s
	}
	if err := start(s); err != nil {
		s.fail(err)
	}
	return s
}

func (s *side) fail(err error) {
	log.Printf("%s did not run: %v", s.Name, err)
	s.Rounds = nil
	s.Failure = "did not run"
}

// interleave gives each side one round to warm up, and then measures them in turn, another going first each time.
func (r *rig) interleave(sides ...*side) error {
	for round := range r.rounds + 1 {
		for i := range sides {
			s := sides[(round+i)%len(sides)]
			if s.Failure != "" {
				continue
			}
			value, err := s.measure(r.row, round)
			switch {
			case r.ctx.Err() != nil:
				return r.ctx.Err()
			case err != nil && s.peer:
				s.fail(err)
			case err != nil:
				return fmt.Errorf("%s: %w", s.Name, err)
			case round > 0:
				s.Rounds = append(s.Rounds, value)
			}
		}
	}
	return nil
}

func (s *side) measure(row string, round int) (float64, error) {
	before, _ := cpuTime(s.pid)
	value, operations, err := s.round()
	if err != nil {
		return 0, err
	}
	note := ""
	after, err := cpuTime(s.pid)
	if s.pid != 0 && err == nil {
		note = fmt.Sprintf(" (%s of its own CPU each)", ((after - before) / time.Duration(operations)).Round(time.Microsecond))
	}
	log.Printf("%s, round %d, %s: %s%s", row, round, s.Name, figure.Number(value), note)
	return value, nil
}

// timed is a round that gives the median time of n operations, one after another, in milliseconds.
func timed(n int, operation func() error) roundFunc {
	return func() (float64, int, error) {
		times := make([]float64, n)
		for i := range times {
			began := time.Now()
			if err := operation(); err != nil {
				return 0, 0, err
			}
			times[i] = time.Since(began).Seconds() * 1000
		}
		return figure.Median(times), n, nil
	}
}

// errEnough ends one worker of [together].
var errEnough = errors.New("enough")

// together has each worker repeat an operation until that gives errEnough, and counts the successes.
func together(workers int, operation func(worker int) error) (int, error) {
	var done atomic.Int64
	var failed atomic.Bool
	var all errgroup.Group
	for worker := range workers {
		all.Go(func() error {
			for !failed.Load() {
				err := operation(worker)
				if errors.Is(err, errEnough) {
					break
				}
				if err != nil {
					failed.Store(true)
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := all.Wait()
	return int(done.Load()), err
}

// rate is a round that keeps workers busy for a while, and gives units a second. The time runs until the last has finished.
func rate(span time.Duration, workers, unitsEach int, operation func(worker int) error) roundFunc {
	return func() (float64, int, error) {
		started := make([]bool, workers)
		began := time.Now()
		done, err := together(workers, func(worker int) error {
			if started[worker] && time.Since(began) >= span {
				return errEnough
			}
			started[worker] = true
			return operation(worker)
		})
		return float64(done*unitsEach) / time.Since(began).Seconds(), done * unitsEach, err
	}
}
