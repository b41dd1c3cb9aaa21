package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cuboid-db/cuboid/internal/pglocal"
	"github.com/cuboid-db/cuboid/internal/workload"
)

// A trial measures one thing on a stage, and prints its figures.
type trial struct {
	name, title string
	run         func(*stage, context.Context) error
	// ownQueries is set if it needs no query file.
	ownQueries bool
}

var trials = []trial{
	{"build", "A build, against a bare COPY of its columns", (*stage).runBuild, true},
	{"queries", "Repeated and first-seen queries, against Postgres and the peers", (*stage).runQueries, false},
	{"load", "Many clients at once", (*stage).runLoad, false},
	{"interfaces", "Every way to ask, beside a writer, after a restart and after a write", (*stage).runInterfaces, false},
	{"report", "A build and one report, against that report on Postgres and the peers", (*stage).runReport, false},
	{"export", "EXPORT CUBE, against the definition's query on Postgres", (*stage).runExport, true},
	{"extraction", "A build from raw rows, against one by pushdown", (*stage).runExtraction, false},
	{"ingest", "The dashboard of events while rows arrive", (*stage).runIngest, false},
	{"triples", "Any three of the 20 dimensions of wide", (*stage).runTriples, true},
}

const usualCube = "cube.sql"

type options struct {
	rows, seed int
	database   string
	cubeFile   string
	queryNames []string
	checked    []string
	binary     string

	budget, warmUp time.Duration
	rounds         int
	peers          []string
	chdb, chart    string

	clients  int
	without  []string
	duration time.Duration
	rate     int
	arrivals time.Duration
	triples  int
}

// repeatedly is the limit for a repeated query.
func (o *options) repeatedly() limit { return limit{mostRuns, o.budget} }

// registerShared adds the flags that small has too.
func (o *options) registerShared(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&o.seed, "seed", 1, "seed of the generated data")
	flags.StringVar(&o.cubeFile, "cube", usualCube, "`file` that defines the cube, in the workload's folder or by path")
	flags.StringSliceVar(&o.queryNames, "queries", nil, "query `files`, likewise (default dashboard.sql or report.sql); only the trial queries reads past the first")
	flags.DurationVar(&o.budget, "budget", time.Second, "time after which a query is not repeated")
	registerBinary(cmd, &o.binary)
}

func registerBinary(cmd *cobra.Command, binary *string) {
	cmd.Flags().StringVar(binary, "cuboid", "", "`path` of the binary to measure (default: built from this checkout)")
}

func measureCommand() *cobra.Command {
	var list strings.Builder
	for _, t := range trials {
		fmt.Fprintf(&list, "\n  %-11s %s", t.name, t.title)
	}
	var o options
	cmd := &cobra.Command{
		Use:   "measure WORKLOAD TRIAL...",
		Short: "Run trials on a workload",
		Long: `Run trials on a workload, which is a folder or the name of one in testdata/workloads. They run in the order given,
and share the data, the cube and Postgres's answers. The run fails, after printing its tables, if an answer differs
from Postgres's or a query takes another route than it should.

Trials:` + list.String(),
		Example: "  bench measure events build queries interfaces --rows 100000",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withRig(o.binary, func(r *rig) error { return o.measure(cmd.Context(), r, cmd.OutOrStdout(), args[0], args[1:]) })
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.rows, "rows", 0, "rows to generate, or devices for video (default: the workload's full size)")
	flags.StringVar(&o.database, "database", "", "`URL` of a database that holds the workload's tables; the cube and a schema "+scratch+" are created there, then dropped")
	o.registerShared(cmd)
	flags.StringSliceVar(&o.checked, "check", nil, "`names` of the only queries to run on Postgres, and so to check (default all)")
	flags.DurationVar(&o.warmUp, "warm-up", 3*time.Second, "how long the queries run before they are timed, for the planner to see them")
	flags.IntVar(&o.rounds, "rounds", 3, "builds or exports to take the median of")
	flags.StringSliceVar(&o.peers, "peers", []string{"duckdb", "clickhouse", "roaring"}, "`names` of the peers beside Postgres; --peers= for none")
	flags.StringVar(&o.chdb, "chdb", os.Getenv("CHDB_LIBRARY"), "`path` of ClickHouse as a library, by default $CHDB_LIBRARY: "+chdbHint)
	flags.StringVar(&o.chart, "chart", "", "queries: `file` to draw the first query file's times in, as SVG")
	flags.IntVar(&o.clients, "clients", 32, "load: how many sessions ask at once")
	flags.StringSliceVar(&o.without, "without", []string{"wide_result"}, "load: `names` of queries to leave out")
	flags.DurationVar(&o.duration, "duration", 10*time.Minute, "load: how long they ask")
	flags.IntVar(&o.rate, "rate", 1000, "ingest: rows that arrive each second")
	flags.DurationVar(&o.arrivals, "arrivals", time.Minute, "ingest: how long they keep arriving")
	flags.IntVar(&o.triples, "triples", 20, "triples: how many to ask for, drawn at random")
	cmd.MarkFlagsMutuallyExclusive("database", "rows")
	cmd.MarkFlagsMutuallyExclusive("database", "seed")
	return cmd
}

func (o *options) measure(ctx context.Context, r *rig, out io.Writer, workloadName string, trialNames []string) error {
	script, err := readScript(workloadName, o.cubeFile, o.queryNames)
	if err != nil {
		return err
	}
	var chosen []trial
	for _, name := range trialNames {
		i := slices.IndexFunc(trials, func(t trial) bool { return t.name == name })
		if i < 0 {
			return fmt.Errorf("there is no trial %q; --help lists them", name)
		}
		if !trials[i].ownQueries && len(script.queryFiles) == 0 {
			return errors.New("name the workload's query files with --queries")
		}
		chosen = append(chosen, trials[i])
	}
	if err := o.validate(script); err != nil {
		return err
	}
	s := &stage{options: o, script: script, rig: r, out: out, databaseURL: o.database}
	if s.databaseURL == "" {
		server, err := r.startPostgres(ctx, nil)
		if err != nil {
			return err
		}
		s.databaseURL = server.URL(database)
		if err := script.load(ctx, server, database, o.rows, o.seed); err != nil {
			return err
		}
	}
	return s.play(ctx, chosen...)
}

func (o *options) validate(s *script) error {
	if o.rows < 0 || min(o.rounds, o.clients, o.rate, o.triples) < 1 || o.duration <= 0 || o.arrivals < time.Second {
		return errors.New("--rows, --rounds, --clients, --duration, --rate and --triples must be positive, and --arrivals at least 1s")
	}
	if u, err := url.Parse(o.database); o.database != "" && (err != nil || u.Scheme == "") {
		return errors.New("--database must be a postgres:// URL")
	}
	for _, name := range o.peers {
		if peers[name] == nil {
			return fmt.Errorf("--peers takes duckdb, clickhouse and roaring, not %q", name)
		}
	}
	for _, name := range o.checked {
		if !slices.ContainsFunc(s.queries(), func(q workload.Query) bool { return q.Name == name }) {
			return fmt.Errorf("--check: there is no query %q", name)
		}
	}
	return nil
}

// load generates the workload's tables, at their full size if rows is 0.
func (s *script) load(ctx context.Context, server *pglocal.Server, database string, rows, seed int) error {
	vars := map[string]string{"seed": strconv.Itoa(seed)}
	if rows > 0 {
		vars["rows"], vars["devices"] = strconv.Itoa(rows), strconv.Itoa(rows)
	}
	log.Printf("loading %s", s.folder)
	return workload.Load(ctx, server.Program("psql"), server.URL(database), s.files, s.folder, vars)
}
