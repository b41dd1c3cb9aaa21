package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/cuboid-db/cuboid/internal/localproxy"
	"github.com/cuboid-db/cuboid/internal/pglocal"
	"github.com/cuboid-db/cuboid/internal/workload"
)

// The cube is on the very table that pgbench reads, so Cuboid cannot wave its statements through by their table.
const (
	accountsQuery = "SELECT bid, count(*), sum(abalance), count(DISTINCT aid) FROM pgbench_accounts GROUP BY bid"
	accountsCube  = "CREATE CUBE accounts AS " + accountsQuery
)

var clientCounts = []int{1, 8, 64}

type passthroughFlags struct {
	scale    int
	rounds   int
	selects  int
	protocol string
	idle     int
	binary   string
}

func passthroughCommand() *cobra.Command {
	var f passthroughFlags
	cmd := &cobra.Command{
		Use:   "passthrough",
		Short: "Measure what relaying costs while a cube is registered",
		Long: `Measure what relaying costs while a cube is registered: pgbench -S directly, through PgBouncer and through
Cuboid; COPY in both directions; and memory per idle connection. It needs Linux and PgBouncer.

PgBouncer runs twice: pooling by transaction, which reuses warm backends, and with a new backend for each client, as Cuboid has.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if min(f.scale, f.rounds, f.selects, f.idle) < 1 {
				return errors.New("--scale, --rounds, --selects and --idle must be at least 1")
			}
			return withRig(f.binary, func(r *rig) error {
				return (&passthrough{passthroughFlags: f, rig: r, out: cmd.OutOrStdout()}).run(cmd.Context())
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.scale, "scale", 10, "size of the table, in units of 100,000 rows")
	flags.IntVar(&f.rounds, "rounds", 5, "measurements of each figure")
	flags.IntVar(&f.selects, "selects", 64_000, "queries in each pgbench run, shared among its clients; a lone one runs a quarter")
	flags.StringVar(&f.protocol, "protocol", "simple", "pgbench's query `mode`: simple or extended")
	flags.IntVar(&f.idle, "idle", 1000, "idle connections to open")
	registerBinary(cmd, &f.binary)
	return cmd
}

type passthrough struct {
	passthroughFlags
	rig    *rig
	out    io.Writer
	server *pglocal.Server
}

func (p *passthrough) run(ctx context.Context) (err error) {
	connections := strconv.Itoa(p.idle + 400) // leaves room for pgbench, PgBouncer's pool and Cuboid's own
	if p.server, err = p.rig.startPostgres(ctx, map[string]string{"max_connections": connections}); err != nil {
		return err
	}
	direct := p.server.URL(database)
	urls := []string{direct}
	for _, pooling := range []localproxy.Pooling{localproxy.Transactions, localproxy.NoReuse} {
		pgBouncer, err := localproxy.StartPgBouncer(ctx, p.rig.dir, direct, pooling)
		if err != nil {
			return err
		}
		p.rig.onClose(pgBouncer.Stop)
		urls = append(urls, p.server.URLAt(pgBouncer.Addr(), database))
	}
	log.Print("loading pgbench's tables")
	if _, err := p.pgbench(ctx, direct, "--initialize", "--scale="+strconv.Itoa(p.scale)); err != nil {
		return err
	}

	// Memory is measured in a process that has built nothing: the heap that a build leaves free would hide the cost.
	if err := p.rig.leaveCube(ctx, direct, accountsCube); err != nil {
		return err
	}
	cuboid, err := p.rig.startCuboid(ctx, direct, "--max-connections", connections)
	if err != nil {
		return err
	}
	viaCuboid := p.server.URLAt(cuboid.Addr(), database)
	if err := checkCubeServes(ctx, viaCuboid); err != nil {
		return err
	}
	fmt.Fprintf(p.out, "## Passthrough\n\n%s. %d rows, with a cube on them. Medians of %d interleaved rounds.\n",
		machine(), p.scale*100_000, p.rounds)
	if err := p.measureIdle(ctx, cuboid.PID(), viaCuboid); err != nil {
		return err
	}
	if err := p.measureSelects(ctx, append(urls, viaCuboid)); err != nil {
		return err
	}
	if err := p.measureCopy(ctx, direct, viaCuboid); err != nil {
		return err
	}
	return checkCubeServes(ctx, viaCuboid)
}

func checkCubeServes(ctx context.Context, cuboidURL string) error {
	conn, err := pgconn.Connect(ctx, cuboidURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, _, err := workload.Run(ctx, conn, accountsQuery); err != nil {
		return err
	}
	return workload.CheckServed(ctx, conn)
}

func (p *passthrough) pgbench(ctx context.Context, databaseURL string, args ...string) ([]byte, error) {
	cmd, err := workload.Client(ctx, p.server.Program("pgbench"), databaseURL, args...)
	if err != nil {
		return nil, err
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("pgbench: %w\n%s", err, output)
	}
	return output, nil
}

var throughput = regexp.MustCompile(`tps = ([\d.]+) \((?:without|excluding)`)

// measureSelects takes the URLs in the order of its columns.
func (p *passthrough) measureSelects(ctx context.Context, urls []string) error {
	t := table{header: []string{
		"`pgbench -S -M " + p.protocol + "`, per second", "Direct", "PgBouncer, pooling", "PgBouncer, not pooling", "Cuboid",
		"Cuboid / pooling", "Cuboid / not pooling",
	}}
	for _, clients := range clientCounts {
		log.Printf("running pgbench with %d clients", clients)
		tps, err := interleave(exactly(p.rounds), len(urls), func(i int) (float64, error) {
			report, err := p.pgbench(ctx, urls[i], "--select-only", "--no-vacuum", "--protocol="+p.protocol,
				fmt.Sprint("--client=", clients), fmt.Sprint("--jobs=", min(clients, runtime.NumCPU())),
				fmt.Sprint("--transactions=", max(1, p.selects/max(clients, 4)))) // with --time, logins would use up the run
			if err != nil {
				return 0, err
			}
			return findNumber(throughput, report)
		})
		if err != nil {
			return err
		}
		t.add(fmt.Sprint("clients: ", clients), append(tps, tps[3]/tps[1], tps[3]/tps[2])...)
	}
	t.print(p.out)
	return nil
}

func (p *passthrough) measureCopy(ctx context.Context, direct, cuboid string) error {
	const copyOut = "COPY pgbench_accounts TO STDOUT"
	log.Print("running COPY")
	var conns []*client
	for _, url := range []string{direct, cuboid} {
		conn, err := p.rig.connect(ctx, url)
		if err == nil {
			err = conn.do(ctx, "CREATE UNLOGGED TABLE IF NOT EXISTS copied (LIKE pgbench_accounts)")
		}
		if err != nil {
			return err
		}
		conns = append(conns, conn)
	}
	var data bytes.Buffer
	all, err := conns[0].CopyTo(ctx, &data, copyOut)
	if err != nil {
		return err
	}

	t := table{header: []string{"`COPY`, MB per second", "Direct", "Cuboid", "Cuboid / direct"}}
	for _, direction := range []struct {
		name string
		copy func(*client) (pgconn.CommandTag, error)
	}{
		{"out", func(c *client) (pgconn.CommandTag, error) { return c.CopyTo(ctx, io.Discard, copyOut) }},
		{"in", func(c *client) (pgconn.CommandTag, error) {
			return c.CopyFrom(ctx, bytes.NewReader(data.Bytes()), "COPY copied FROM STDIN")
		}},
	} {
		rates, err := interleave(exactly(p.rounds), len(conns), func(i int) (float64, error) {
			if err := conns[i].do(ctx, "TRUNCATE copied"); err != nil {
				return 0, err
			}
			start := time.Now()
			tag, err := direction.copy(conns[i])
			if err == nil && tag != all {
				err = fmt.Errorf("got %q, want %q", tag, all)
			}
			return float64(data.Len()) / 1e6 / time.Since(start).Seconds(), err
		})
		if err != nil {
			return err
		}
		t.add(direction.name, append(rates, rates[1]/rates[0])...)
	}
	t.print(p.out)
	return nil
}

func (p *passthrough) measureIdle(ctx context.Context, pid int, cuboidURL string) error {
	log.Printf("opening %d connections", p.idle)
	before := anonymousMemory.mebibytes(pid)
	for range p.idle {
		conn, err := pgconn.Connect(ctx, cuboidURL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		if err := conn.Exec(ctx, "SELECT abalance FROM pgbench_accounts WHERE aid = 1").Close(); err != nil {
			return err
		}
	}
	fmt.Fprintf(p.out, "\n%d connections, each idle after one query, added %s KB each to Cuboid's resident memory.\n",
		p.idle, figure(1024*(anonymousMemory.mebibytes(pid)-before)/float64(p.idle)))
	return nil
}
