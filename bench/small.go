package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
)

func smallCommand() *cobra.Command {
	var o options
	var sizes []int
	cmd := &cobra.Command{
		Use:   "small",
		Short: "Measure what serving costs on tables so small that Postgres is quick too",
		Long: `Time each query on events as a cube serves it, and as it passes through the same proxy to a copy of the database that
has no cube. The two take turns, on a warm connection and on a new one each time.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(sizes) == 0 || slices.Min(sizes) < 1 {
				return errors.New("--sizes must be at least 1")
			}
			return withRig(o.binary, func(r *rig) error { return o.small(cmd.Context(), r, cmd.OutOrStdout(), sizes) })
		},
	}
	cmd.Flags().IntSliceVar(&sizes, "sizes", []int{10, 1000, 100_000}, "rows in the table")
	o.registerShared(cmd)
	return cmd
}

func (o *options) small(ctx context.Context, r *rig, out io.Writer, sizes []int) error {
	script, err := readScript(events, o.cubeFile, o.queryNames)
	if err != nil {
		return err
	}
	server, err := r.startPostgres(ctx, nil)
	if err != nil {
		return err
	}
	admin, err := r.connect(ctx, server.URL(database))
	if err != nil {
		return err
	}
	for i, rows := range sizes {
		cubed, plain := fmt.Sprint("cubed", i), fmt.Sprint("plain", i)
		for _, name := range []string{cubed, plain} {
			if err := admin.do(ctx, "CREATE DATABASE "+name); err != nil {
				return err
			}
			if err := script.load(ctx, server, name, rows, o.seed); err != nil {
				return err
			}
		}
		s := &stage{options: o, script: script, rig: r, out: out, databaseURL: server.URL(cubed)}
		err := s.play(ctx, trial{name: "small", title: "Served, against passed through", run: func(s *stage, ctx context.Context) error {
			return s.runSmall(ctx, server.URL(plain))
		}})
		if err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}

func (s *stage) runSmall(ctx context.Context, plainURL string) error {
	if err := s.needCube(ctx); err != nil {
		return err
	}
	served := s.cuboid
	plain, err := s.rig.connect(ctx, through(s.proxy, plainURL))
	if err != nil {
		return err
	}
	l := limit{mostRuns, s.budget / 2}
	t := table{header: []string{"Milliseconds", "Passed through", "Served", "Difference", "New connection, passed through", "Served", "Difference"}}
	worstWarm, worstNew := []float64{}, []float64{}
	for _, q := range s.queries() {
		warm := s.time(ctx, l, q, routed("Passed through", plain, plain.ask, "upstream"), s.served("Served"))
		anew := s.time(ctx, l, q, routed("Passed through", plain, plain.askAnew, "upstream"), routed("Served", served, served.askAnew, "cube"))
		t.add(q.Name, warm[0], warm[1], warm[1]-warm[0], anew[0], anew[1], anew[1]-anew[0])
		worstWarm, worstNew = append(worstWarm, warm[1]-warm[0]), append(worstNew, anew[1]-anew[0])
	}
	t.add("**worst**", missing, missing, quantile(worstWarm, 1), missing, missing, quantile(worstNew, 1))
	s.printf("\nMedians of up to %d interleaved rounds or %s. A new connection's time includes its login.\n", l.rounds, l.budget)
	t.print(s.out)
	return plain.hangUp()
}
