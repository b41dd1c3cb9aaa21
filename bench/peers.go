package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// A field gathers the peers' times. They enter it one by one, so that none is timed beside another's threads or tables.
type field struct {
	*stage
	asked            []workload.Query
	dir              string // for their files
	dumped           bool
	engines, rollups []series
}

// peers each set themselves up, have their contenders timed, and clean up.
var peers = map[string]func(*field, context.Context) error{
	"duckdb":     (*field).enterDuckDB,
	"clickhouse": (*field).enterClickHouse,
	"roaring":    (*field).enterRoaring,
}

// timePeers returns the times of those that read raw rows, and of the hand-built rollups.
func (s *stage) timePeers(ctx context.Context, queries []workload.Query) (engines, rollups []series, err error) {
	f := &field{stage: s, asked: queries}
	if f.dir, err = os.MkdirTemp(s.rig.dir, "peers"); err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(f.dir)
	for _, name := range s.peers {
		log.Printf("setting up %s", name)
		if err := peers[name](f, ctx); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return f.engines, f.rollups, nil
}

// A design is tables that are built by hand, with queries that are rewritten for them. It may build on earlier ones.
type design struct {
	name, file string
	rollup     bool
	statements map[string]string
}

// readDesigns returns nothing unless the workload has one that answers some of the queries.
func (f *field) readDesigns(designs ...design) ([]design, error) {
	useful := false
	for i := range designs {
		statements, err := f.statements("peers/" + designs[i].file)
		if err != nil {
			return nil, err
		}
		designs[i].statements = statements
		useful = useful || slices.ContainsFunc(f.asked, contender{rewritten: statements}.answers)
	}
	return slices.DeleteFunc(designs, func(d design) bool { return !useful || len(d.statements) == 0 }), nil
}

func (f *field) timeDesigns(ctx context.Context, designs []design, do func(context.Context, string) error, ask asker) error {
	for _, d := range designs {
		log.Printf("building the tables of %s", d.name)
		seconds, err := stopwatch(func() error { return do(ctx, d.statements["build"]) })
		if err != nil {
			return fmt.Errorf("%s: %w", d.file, err)
		}
		f.printf("The tables of %s took %s s to build.\n", d.name, figure(seconds))
		times := f.timeEach(ctx, f.repeatedly(), f.asked, contender{d.name, ask, d.statements})
		if d.rollup {
			f.rollups = append(f.rollups, times)
		} else {
			f.engines = append(f.engines, times)
		}
	}
	return nil
}

func (f *field) enterRoaring(ctx context.Context) error {
	designs, err := f.readDesigns(
		design{name: "pg_roaringbitmap wide", file: "roaring_wide.sql", rollup: true},
		design{name: "pg_roaringbitmap narrow", file: "roaring_narrow.sql", rollup: true})
	if len(designs) == 0 {
		return err
	}
	version, err := f.postgres.row(ctx, "SELECT max(default_version) FROM pg_available_extensions WHERE name = 'roaringbitmap'")
	if err != nil {
		return err
	}
	if version[0] == "" {
		f.printf("pg_roaringbitmap is left out: the server lacks the extension, which is at github.com/ChenHuajun/pg_roaringbitmap.\n")
		return nil
	}
	f.printf("pg_roaringbitmap is version %s.\n", version[0])
	c, err := f.rig.connect(ctx, f.databaseURL)
	if err != nil {
		return err
	}
	// The transaction is never committed, since the extension's casts would make the cube stale.
	if err := c.do(ctx, "BEGIN; SET jit = off; SET search_path = "+scratch+", public; CREATE EXTENSION IF NOT EXISTS roaringbitmap"); err != nil {
		return err
	}
	err = f.timeDesigns(ctx, designs, c.do, func(_ context.Context, sql string) (reply, time.Duration, error) {
		got, elapsed, err := c.exchange(&pgproto3.Query{String: sql})
		return bareRows(got), elapsed, err
	})
	return errors.Join(err, c.do(ctx, "ROLLBACK"), c.hangUp())
}

// A relation is a table with its columns, or a view with its query.
type relation struct {
	name, columns, query string
}

const listRelations = `
SELECT quote_ident(relname),
       (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
       pg_get_viewdef(c.oid)
FROM pg_class c
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v') AND NOT relispartition
ORDER BY relkind = 'v', oid`

// dump lists the workload's relations in order of creation, and writes each table to its csvFile unless a peer already has.
func (f *field) dump(ctx context.Context) (relations []relation, err error) {
	result, _, err := workload.Run(ctx, f.postgres.PgConn, listRelations)
	if err != nil {
		return nil, err
	}
	for _, row := range result.Rows {
		r := relation{string(row[0]), string(row[1]), string(row[2])}
		if relations = append(relations, r); r.query != "" || f.dumped {
			continue
		}
		file, err := os.Create(f.csvFile(r))
		if err != nil {
			return nil, err
		}
		buffered := bufio.NewWriterSize(file, 1<<20)
		_, err = f.postgres.CopyTo(ctx, buffered, fmt.Sprintf("COPY (TABLE public.%s) TO STDOUT (FORMAT csv)", r.name))
		if err := errors.Join(err, buffered.Flush(), file.Close()); err != nil {
			return nil, err
		}
	}
	f.dumped = true
	return relations, nil
}

func (f *field) csvFile(r relation) string { return filepath.Join(f.dir, r.name+".csv") }
