package main

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// runReport times the first query as one who wants it once would run it: straight after a build, in a new process.
func (s *stage) runReport(ctx context.Context) error {
	report := s.dashboard()[:1]
	q := report[0]
	postgres := s.timePostgres(ctx, report)
	var builds, firsts, both, repeats []float64
	for range s.rounds {
		if err := s.rebuild(ctx, s.cube); err != nil {
			return err
		}
		build, first := 1000*s.built.seconds, s.time(ctx, exactly(1), q, s.served("Cuboid"))[0]
		builds, firsts, both = append(builds, build), append(firsts, first), append(both, build+first)
		repeats = append(repeats, s.time(ctx, s.repeatedly(), q, s.served("Cuboid"))...)
	}
	s.settle(ctx)
	s.printf("\nTimes are in milliseconds. Cuboid's are medians of %d rounds, each in a new process.\n", s.rounds)
	if want := s.oracle.truths[q.SQL]; want != nil {
		s.printf("The report has %d rows.\n", want.digest.rows)
	}
	engines, _, err := s.timePeers(ctx, report)
	if err != nil {
		return err
	}
	engines = present(report, slices.Insert(engines, 0, postgres))

	t := table{header: []string{q.Name, "Time"}}
	for _, engine := range engines {
		t.header = append(t.header, engine.name+" / this")
	}
	row := func(label string, time float64) {
		figures := []float64{time}
		for _, engine := range engines {
			figures = append(figures, engine.of(q.Name)/time)
		}
		t.add(label, figures...)
	}
	for _, engine := range engines {
		row(engine.name, engine.of(q.Name))
	}
	row("Cuboid's build", median(builds))
	row("First run", median(firsts))
	row("Build and first run", median(both))
	row("Repeated", median(repeats))
	t.print(s.out)
	return nil
}

// runExport compares the exported table with the definition's rows, so the definition must list all its dimensions.
func (s *stage) runExport(ctx context.Context) error {
	if err := s.needCube(ctx); err != nil {
		return err
	}
	const target = scratch + ".exported"
	export := contender{name: "EXPORT CUBE", ask: func(ctx context.Context, _ string) (reply, time.Duration, error) {
		if err := s.postgres.do(ctx, "DROP TABLE IF EXISTS "+target); err != nil {
			return nil, 0, err
		}
		_, elapsed, err := s.cuboid.ask(ctx, "EXPORT CUBE "+s.cube.name+" TO "+target+" WITH (label = label)")
		if err != nil {
			return nil, 0, err
		}
		rows, _, err := s.postgres.exchange(&pgproto3.Query{String: "ALTER TABLE " + target + " DROP label; TABLE " + target})
		return bareRows(rows), elapsed, err
	}}
	queries := []workload.Query{{Name: s.cube.name, SQL: s.cube.query}}
	postgres := s.timePostgres(ctx, queries)
	s.printf("\nTimes are in milliseconds. The export's is a median of %d, and includes writing the table, which Postgres's does not.\n", s.rounds)
	tabulate("Cube", queries, withRatios([]series{postgres}, s.timeEach(ctx, exactly(s.rounds), queries, export))...).print(s.out)
	return nil
}
