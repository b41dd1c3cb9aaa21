package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cuboid-db/cuboid/internal/workload"
	"github.com/cuboid-db/cuboid/testdata/workloads"
)

const insertEvent = "INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"

type trackingFlags struct {
	rows    int
	inserts int
	rounds  int
	binary  string
}

func trackingCommand() *cobra.Command {
	var f trackingFlags
	cmd := &cobra.Command{
		Use:   "tracking",
		Short: "Measure what a cube's triggers cost writers",
		Long: `Measure single-row inserts and COPY into two copies of events, of which one has a cube. Postgres runs with fsync on.
The proxy is stopped, so that only the triggers count. Set TMPDIR to a folder on the disk that is to be measured.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if min(f.rows, f.inserts, f.rounds) < 1 {
				return errors.New("--rows, --inserts and --rounds must be at least 1")
			}
			return withRig(f.binary, func(r *rig) error { return f.run(cmd.Context(), r, cmd.OutOrStdout()) })
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.rows, "rows", 300_000, "rows in the table at first, and in each COPY")
	flags.IntVar(&f.inserts, "inserts", 2000, "single-row inserts in each round")
	flags.IntVar(&f.rounds, "rounds", 15, "measurements of each figure")
	registerBinary(cmd, &f.binary)
	return cmd
}

func (f trackingFlags) run(ctx context.Context, r *rig, out io.Writer) error {
	conns, err := f.setUp(ctx, r)
	if err != nil {
		return err
	}
	var data bytes.Buffer
	if _, err := conns[0].CopyTo(ctx, &data, "COPY events TO STDOUT"); err != nil {
		return err
	}
	newest, _, err := workload.Run(ctx, conns[0].PgConn, fmt.Sprint("SELECT * FROM events ORDER BY event_id DESC LIMIT ", f.inserts))
	if err != nil {
		return err
	}

	t := table{header: []string{"Microseconds per row", "No cube", "With a cube", "Cost, %"}}
	for _, w := range []struct {
		name  string
		rows  int
		write func(*client) error
	}{
		{"single-row `INSERT`, prepared", len(newest.Rows), func(conn *client) error { return insertEach(ctx, conn, newest.Rows) }},
		{"`COPY`", f.rows, func(conn *client) error {
			_, err := conn.CopyFrom(ctx, bytes.NewReader(data.Bytes()), "COPY events FROM STDIN")
			return err
		}},
	} {
		log.Printf("running %s", w.name)
		times, err := interleave(exactly(f.rounds), len(conns), func(i int) (float64, error) {
			if err := conns[i].do(ctx, "CHECKPOINT"); err != nil { // so that neither pays for the other's pages
				return 0, err
			}
			seconds, err := stopwatch(func() error { return w.write(conns[i]) })
			return 1e6 * seconds / float64(w.rows), err
		})
		if err != nil {
			return err
		}
		t.add(w.name, append(times, 100*(times[1]/times[0]-1))...)
	}

	logged, _, err := workload.Run(ctx, conns[1].PgConn, "SELECT count(*) FROM cuboid.changes HAVING count(*) > 0")
	if err != nil {
		return err
	}
	if len(logged.Rows) == 0 {
		return errors.New("the cube's triggers logged no change")
	}
	fmt.Fprintf(out, "## Tracking\n\n%s, fsync on. Medians of %d interleaved rounds, of %d inserts or a COPY of %d rows. The change log ended with %s rows.\n",
		machine(), f.rounds, len(newest.Rows), f.rows, logged.Rows[0][0])
	t.print(out)
	return nil
}

// setUp returns sessions on two databases with the same events: first the one without a cube, then the one with.
func (f trackingFlags) setUp(ctx context.Context, r *rig) ([]*client, error) {
	const tracked = "tracked"
	// Autovacuum would work on one table during the other's turn.
	server, err := r.startPostgres(ctx, map[string]string{"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "autovacuum": "off"})
	if err != nil {
		return nil, err
	}
	log.Printf("loading %s", events)
	err = workload.Load(ctx, server.Program("psql"), server.URL(database), workloads.FS, events, map[string]string{"rows": strconv.Itoa(f.rows)})
	if err != nil {
		return nil, err
	}
	without, err := r.connect(ctx, server.URL(database))
	if err == nil {
		err = without.do(ctx, "CREATE DATABASE "+tracked+" TEMPLATE "+database)
	}
	if err != nil {
		return nil, err
	}
	definition, err := workload.Cube(workloads.FS, events)
	if err != nil {
		return nil, err
	}
	if err := r.leaveCube(ctx, server.URL(tracked), definition); err != nil {
		return nil, err
	}
	with, err := r.connect(ctx, server.URL(tracked))
	return []*client{without, with}, err
}

// insertEach commits each row by itself.
func insertEach(ctx context.Context, conn *client, rows [][][]byte) error {
	if _, err := conn.Prepare(ctx, "", insertEvent, nil); err != nil {
		return err
	}
	for _, row := range rows {
		if _, err := conn.ExecPrepared(ctx, "", row, nil, nil).Close(); err != nil {
			return err
		}
	}
	return nil
}
