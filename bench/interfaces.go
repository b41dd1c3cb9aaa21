package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// timedRefreshes each follow a write.
const timedRefreshes = 5

func (s *stage) runInterfaces(ctx context.Context) error {
	if err := s.needCube(ctx); err != nil {
		return err
	}
	if err := s.postgres.do(ctx, "CREATE TABLE IF NOT EXISTS "+scratch+".unrelated (n int)"); err != nil {
		return err
	}
	queries, c := s.dashboard(), s.cuboid
	l := limit{mostRuns, s.budget / 4}
	s.warm(ctx, queries)
	var columns []series
	for _, way := range []struct {
		name string
		ask  asker
	}{
		{"Simple", c.ask},
		{"Extended", c.askUnnamed},
		{"Prepared, binary", c.askPrepared()},
		{"Read committed", c.inBlock("READ COMMITTED", c.ask)},
		{"Repeatable read", c.inBlock("REPEATABLE READ", c.ask)},
		{"Cursor", c.inBlock("READ COMMITTED", c.askByCursor)},
		{"Beside a writer", after(s.writeElsewhere, c.ask)},
		{"New connection", c.askAnew},
		{"After a restart", after(s.restartCuboid, c.ask)},
	} {
		columns = append(columns, s.timeEach(ctx, l, queries, routed(way.name, c, way.ask, "cube")))
	}
	s.printf("\nTimes are medians in milliseconds, of up to %d runs or %s.\n", l.rounds, l.budget)
	if touch := s.extras["touch"]; touch != "" {
		write := func(ctx context.Context) error { return s.postgres.do(ctx, touch) }
		err := s.withoutRefreshes(ctx, write, func() error {
			hybrid, err := s.timeChanged(ctx, l, queries)
			columns = append(columns, hybrid)
			return err
		})
		if err != nil {
			return err
		}
	}
	tabulate(s.queryFiles[0].name, queries, columns...).withGeometricMeans().print(s.out)
	return nil
}

func (c *client) askUnnamed(_ context.Context, sql string) (reply, time.Duration, error) {
	return c.exchange(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
}

// askPrepared prepares each statement once, which is not timed.
func (c *client) askPrepared() asker {
	names := map[string]string{}
	return func(ctx context.Context, sql string) (reply, time.Duration, error) {
		if names[sql] == "" {
			names[sql] = fmt.Sprint("statement", len(names))
			if _, err := c.Prepare(ctx, names[sql], sql, nil); err != nil {
				return nil, 0, err
			}
		}
		bind := &pgproto3.Bind{PreparedStatement: names[sql], ResultFormatCodes: []int16{pgtype.BinaryFormatCode}}
		return c.exchange(bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
	}
}

func (c *client) askByCursor(ctx context.Context, sql string) (reply, time.Duration, error) {
	_, declaring, err := c.ask(ctx, "DECLARE results CURSOR FOR "+sql)
	if err != nil {
		return nil, 0, err
	}
	got, fetching, err := c.ask(ctx, "FETCH ALL FROM results")
	return got, declaring + fetching, err
}

// inBlock asks in a new transaction each time. Its beginning and end are not timed.
func (c *client) inBlock(isolation string, ask asker) asker {
	return func(ctx context.Context, sql string) (reply, time.Duration, error) {
		if err := c.do(ctx, "BEGIN ISOLATION LEVEL "+isolation); err != nil {
			return nil, 0, err
		}
		got, elapsed, err := ask(ctx, sql)
		return got, elapsed, errors.Join(err, c.do(ctx, "COMMIT"))
	}
}

// after does something, which is not timed, before each run.
func after(prelude func(context.Context) error, ask asker) asker {
	return func(ctx context.Context, sql string) (reply, time.Duration, error) {
		if err := prelude(ctx); err != nil {
			return nil, 0, err
		}
		return ask(ctx, sql)
	}
}

func (s *stage) writeElsewhere(ctx context.Context) error {
	return s.postgres.do(ctx, "INSERT INTO "+scratch+".unrelated VALUES (1)")
}

// withoutRefreshes runs something while a write awaits its refresh. Then it prints how long such a refresh takes.
func (s *stage) withoutRefreshes(ctx context.Context, write func(context.Context) error, meanwhile func() error) error {
	if err := s.cuboid.do(ctx, "ALTER CUBE "+s.cube.name+" SET (refresh = manual)"); err != nil {
		return err
	}
	refresh := func() error { return s.cuboid.do(ctx, "REFRESH CUBE "+s.cube.name) }
	seconds, err := interleave(exactly(timedRefreshes), 1, func(int) (float64, error) {
		if err := write(ctx); err != nil {
			return 0, err
		}
		return stopwatch(refresh)
	})
	if err != nil {
		return err
	}
	s.printf("Refreshing the newest segment takes %s s (median of %d), which is %s%% of the full build's %s s.\n",
		figure(seconds[0]), timedRefreshes, figure(100*seconds[0]/s.built.seconds), figure(s.built.seconds))
	if err := write(ctx); err != nil {
		return err
	}
	return errors.Join(meanwhile(), refresh(), s.cuboid.do(ctx, "ALTER CUBE "+s.cube.name+" RESET (refresh)"))
}

// timeChanged is for when a segment has changed. A query that does not touch it stays on the route cube.
func (s *stage) timeChanged(ctx context.Context, l limit, queries []workload.Query) (series, error) {
	times := s.timeEach(ctx, l, queries, routed("Hybrid", s.cuboid, s.cuboid.ask, "hybrid", "cube"))
	if !slices.ContainsFunc(queries, func(q workload.Query) bool {
		_, err := routed("", s.cuboid, s.cuboid.ask, "hybrid").once(ctx, q, nil)
		return err == nil
	}) {
		return times, errors.New("after a write, no query took the route hybrid")
	}
	return times, nil
}
