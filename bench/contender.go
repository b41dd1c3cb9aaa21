package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// A reply is a query's result in an engine's own form.
type reply interface {
	check(want *truth) error
}

// An asker runs a statement, and times it until all of its result is in this process's memory, not yet decoded.
type asker func(ctx context.Context, sql string) (reply, time.Duration, error)

// A contender is one way to get answers: an engine, a design for it, or an interface of Cuboid's.
type contender struct {
	name string
	ask  asker
	// rewritten holds its own spellings, by name, of the queries that it answers. If nil, it takes all as they are.
	rewritten map[string]string
}

// errDialect marks a query that a peer cannot run, which is no fault of the benchmark's or of Cuboid's.
var errDialect = errors.New("it cannot run this")

// routed is a contender that asks through a session with Cuboid, and asserts the route of each run.
func routed(name string, c *client, ask asker, routes ...string) contender {
	return contender{name: name, ask: func(ctx context.Context, sql string) (reply, time.Duration, error) {
		got, elapsed, err := ask(ctx, sql)
		if err == nil {
			err = c.checkRoute(ctx, routes...)
		}
		return got, elapsed, err
	}}
}

// served is Cuboid in the simple protocol.
func (s *stage) served(name string) contender { return routed(name, s.cuboid, s.cuboid.ask, "cube") }

// once returns the milliseconds of one run. It checks the answer unless want is nil.
func (c contender) once(ctx context.Context, q workload.Query, want *truth) (float64, error) {
	if c.rewritten != nil {
		q.SQL = c.rewritten[q.Name]
	}
	got, elapsed, err := c.ask(ctx, q.SQL)
	if err == nil && want != nil {
		err = got.check(want)
	}
	return milliseconds(elapsed), err
}

func (c contender) answers(q workload.Query) bool {
	return c.rewritten == nil || c.rewritten[q.Name] != ""
}

// time returns the median milliseconds of contenders that take turns at a query. They are missing unless all answers
// were right.
func (s *stage) time(ctx context.Context, l limit, q workload.Query, contenders ...contender) []float64 {
	want, err := s.oracle.truth(ctx, q)
	if err != nil {
		s.fault(ctx, q, "Postgres", err)
		return slices.Repeat([]float64{missing}, len(contenders))
	}
	return s.timeAgainst(ctx, l, q, want, contenders...)
}

func (s *stage) timeAgainst(ctx context.Context, l limit, q workload.Query, want *truth, contenders ...contender) []float64 {
	var last contender
	medians, err := interleave(l, len(contenders), func(i int) (float64, error) {
		last = contenders[i]
		return last.once(ctx, q, want)
	})
	if err != nil {
		s.fault(ctx, q, last.name, err)
		return slices.Repeat([]float64{missing}, len(contenders))
	}
	return medians
}

// timeEach times a contender on all the queries that it answers.
func (s *stage) timeEach(ctx context.Context, l limit, queries []workload.Query, c contender) series {
	log.Printf("timing %s", c.name)
	return seriesOf(c.name, queries, func(q workload.Query) float64 {
		if !c.answers(q) {
			return missing
		}
		return s.time(ctx, l, q, c)[0]
	})
}

// timePostgres takes the oracle's run for the only one, if it spent the budget.
func (s *stage) timePostgres(ctx context.Context, queries []workload.Query) series {
	postgres := contender{name: "Postgres", ask: s.postgres.ask}
	return seriesOf(postgres.name, queries, func(q workload.Query) float64 {
		want, err := s.oracle.truth(ctx, q)
		switch {
		case err != nil:
			s.fault(ctx, q, postgres.name, err)
			return missing
		case want == nil:
			return missing
		case want.milliseconds >= milliseconds(s.budget):
			return want.milliseconds
		default:
			return s.time(ctx, s.repeatedly(), q, postgres)[0]
		}
	})
}

// fault notes why a figure is missing. The trial goes on, and the run fails in the end.
func (s *stage) fault(ctx context.Context, q workload.Query, who string, err error) {
	if ctx.Err() != nil {
		return
	}
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	if note := fmt.Sprintf("%s, %s: %s", q.Name, who, firstLine); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
	if !errors.Is(err, errDialect) && !slices.Contains(s.failed, q.Name) {
		s.failed = append(s.failed, q.Name)
	}
}
