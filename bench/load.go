package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// periods is how many parts of a load are reported apart.
const periods = 10

// A crowd is clients that each run a dashboard over and over, without a pause.
type crowd struct {
	queries []workload.Query
	truths  []*truth

	mu    sync.Mutex
	times []float64 // milliseconds, since they were last taken
}

func (s *stage) runLoad(ctx context.Context) error {
	cr := &crowd{queries: slices.DeleteFunc(slices.Clone(s.dashboard()), func(q workload.Query) bool { return slices.Contains(s.without, q.Name) })}
	if len(cr.queries) == 0 {
		return errors.New("--without leaves no query")
	}
	if err := s.needCube(ctx); err != nil {
		return err
	}
	for _, q := range cr.queries {
		want, err := s.oracle.truth(ctx, q)
		if err != nil {
			return err
		}
		cr.truths = append(cr.truths, want)
	}
	s.warm(ctx, cr.queries)

	log.Printf("running %d clients for %s", s.clients, s.duration)
	group, groupCtx := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(groupCtx)
	defer stop()
	for i := range s.clients {
		group.Go(func() error { return cr.attend(ctx, running, through(s.proxy, s.databaseURL), i) })
	}
	t := cr.watch(running, s.duration, s.proxy.PID())
	stop()
	if err := group.Wait(); err != nil {
		return err
	}
	s.printf("\n%d clients each run %d queries in turn, without a pause. Times are in milliseconds.\n", s.clients, len(cr.queries))
	t.print(s.out)
	return nil
}

// attend is one client. It checks every answer, but the route only now and then, since that is a round trip too.
func (cr *crowd) attend(ctx, running context.Context, cuboidURL string, first int) error {
	c := &client{}
	if err := c.dial(ctx, cuboidURL); err != nil {
		return err
	}
	defer c.hangUp() //nolint:errcheck // the figures are taken
	plain, checked := contender{ask: c.ask}, routed("", c, c.ask, "cube")
	for n := first; running.Err() == nil; n++ {
		who, i := plain, n%len(cr.queries)
		if n%(2*len(cr.queries)+1) == 0 { // another query each time
			who = checked
		}
		elapsed, err := who.once(ctx, cr.queries[i], cr.truths[i])
		if err != nil {
			return fmt.Errorf("%s: %w", cr.queries[i].Name, err)
		}
		cr.mu.Lock()
		cr.times = append(cr.times, elapsed)
		cr.mu.Unlock()
	}
	return nil
}

// watch makes a row of each period, and one of the whole.
func (cr *crowd) watch(running context.Context, duration time.Duration, pid int) *table {
	t := &table{header: []string{"Until", "Queries a second", "Median", "p99", "Slowest", "Anonymous memory, MiB"}}
	var taken [][]float64
	var ends, memory []float64
	start := time.Now()
	for period := 1; period <= periods && running.Err() == nil; period++ {
		select {
		case <-running.Done():
		case <-time.After(time.Until(start.Add(duration * time.Duration(period) / periods))):
		}
		cr.mu.Lock()
		taken, cr.times = append(taken, cr.times), nil
		cr.mu.Unlock()
		ends, memory = append(ends, time.Since(start).Seconds()), append(memory, anonymousMemory.mebibytes(pid))
	}
	row := func(label string, times []float64, seconds, memory float64) {
		t.add(label, float64(len(times))/seconds, median(times), quantile(times, 0.99), quantile(times, 1), memory)
	}
	var begin float64
	for i, times := range taken {
		row(figure(ends[i])+" s", times, ends[i]-begin, memory[i])
		begin = ends[i]
	}
	row("**all**", slices.Concat(taken...), begin, quantile(memory, 1))
	return t
}
