package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// A panel is what became of one query while rows arrived.
type panel struct {
	times   []float64 // milliseconds
	routes  map[string]int
	reasons map[string]int // for passing through
}

// runIngest checks the answers once the rows have arrived: while their day is changed, and after its refresh.
func (s *stage) runIngest(ctx context.Context) error {
	if err := s.needCube(ctx); err != nil {
		return err
	}
	queries, rows := s.dashboard(), int(float64(s.rate)*s.arrivals.Seconds())
	feed, err := s.rig.openFeed(ctx, s.databaseURL, rows+timedRefreshes+1)
	if err != nil {
		return err
	}
	s.oracle.forget()
	log.Printf("running the dashboard while %d rows arrive", rows)
	panels, seconds, err := s.watchPanels(ctx, feed, rows)
	if err != nil {
		return err
	}
	s.printf("\n%d rows arrived for the newest day in %s s, committed every %s, and the whole dashboard ran %d times.\n",
		rows, figure(seconds), batchEvery, len(panels[queries[len(queries)-1].Name].times))
	err = s.withoutRefreshes(ctx, func(ctx context.Context) error { return feed.add(ctx, 1) }, func() error {
		_, err := s.timeChanged(ctx, exactly(1), queries)
		return err
	})
	if err != nil {
		return err
	}
	s.timeEach(ctx, exactly(1), queries, s.served("Cuboid, refreshed"))

	s.printf("Times are in milliseconds: Cuboid's median over all routes while rows arrived, and Postgres's afterwards.\n")
	cuboid := seriesOf("Cuboid", queries, func(q workload.Query) float64 { return median(panels[q.Name].times) })
	tabulate(s.queryFiles[0].name, queries, withRatios([]series{s.timePostgres(ctx, queries)}, cuboid)...).withGeometricMeans().print(s.out)
	shares := table{header: []string{"Route, % of runs", "cube", "hybrid", "upstream"}}
	for _, q := range queries {
		p := panels[q.Name]
		share := func(route string) float64 { return 100 * float64(p.routes[route]) / float64(len(p.times)) }
		shares.add(q.Name, share("cube"), share("hybrid"), share("upstream"))
	}
	shares.print(s.out)
	for _, q := range queries {
		for _, reason := range slices.Sorted(maps.Keys(panels[q.Name].reasons)) {
			s.printf("\n%s passed through %d times: %s\n", q.Name, panels[q.Name].reasons[reason], reason)
		}
	}
	return nil
}

// watchPanels runs the whole dashboard until the rows have arrived, and also returns how long they took.
func (s *stage) watchPanels(ctx context.Context, feed *feed, rows int) (panels map[string]*panel, seconds float64, err error) {
	panels = map[string]*panel{}
	queries := s.dashboard()
	for _, q := range queries {
		panels[q.Name] = &panel{routes: map[string]int{}, reasons: map[string]int{}}
	}
	group, ctx := errgroup.WithContext(ctx)
	flowing, stop := context.WithCancel(ctx)
	defer stop()
	group.Go(func() (err error) {
		defer stop()
		seconds, err = stopwatch(func() error { return feed.flow(ctx, rows, s.arrivals) })
		return err
	})
	group.Go(func() error {
		for n := 0; n < len(queries) || flowing.Err() == nil; n++ {
			q := queries[n%len(queries)]
			if err := panels[q.Name].measure(ctx, s.cuboid, q.SQL); err != nil {
				return fmt.Errorf("%s: %w", q.Name, err)
			}
		}
		return nil
	})
	err = group.Wait()
	return panels, seconds, err
}

func (p *panel) measure(ctx context.Context, cuboid *client, sql string) error {
	_, elapsed, err := cuboid.ask(ctx, sql)
	if err != nil {
		return err
	}
	route, reason, err := workload.Route(ctx, cuboid.PgConn)
	p.times = append(p.times, milliseconds(elapsed))
	if p.routes[route]++; reason != "" {
		p.reasons[reason]++
	}
	return err
}
