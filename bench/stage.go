package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cuboid-db/cuboid/internal/localproxy"
)

// scratch is the schema for all that trials create in the database. It is dropped when the run ends.
const scratch = "cuboid_bench"

// A stage is what trials share: a workload's tables and cube, Postgres's answers, and a session with each of the two.
type stage struct {
	*options
	*script
	rig *rig
	out io.Writer

	databaseURL      string
	tableBytes       float64
	postgres, cuboid *client
	oracle           oracle
	proxy            *localproxy.Process // nil until the first build
	built            *build              // nil while there is no cube

	notes  []string // for the end of the present trial
	failed []string // names of queries
}

// A build holds the figures of one CREATE CUBE. Memory is in MiB.
type build struct {
	seconds, bytes              float64
	peakAnonymous, peakResident float64
}

// play runs trials on a database that holds the workload's tables, and then removes what they made there.
func (s *stage) play(ctx context.Context, trials ...trial) (err error) {
	if s.postgres, err = s.rig.connect(ctx, s.databaseURL); err != nil {
		return err
	}
	s.cuboid, s.oracle = &client{}, oracle{s.postgres, s.checked, map[string]*truth{}}
	defer func() { err = errors.Join(err, s.strike(context.WithoutCancel(ctx))) }()
	if err := s.introduce(ctx); err != nil {
		return err
	}
	for _, t := range trials {
		s.printf("\n### %s\n", t.title)
		if err := errors.Join(t.run(s, ctx), ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		if len(s.notes) > 0 {
			s.printf("\nLeft out:\n\n- %s\n", strings.Join(s.notes, "\n- "))
			s.notes = nil
		}
	}
	if len(s.failed) > 0 {
		return fmt.Errorf("these took another route, or their answers differ: %s", strings.Join(s.failed, ", "))
	}
	return nil
}

func (s *stage) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

const (
	makeScratch = "DROP SCHEMA IF EXISTS " + scratch + " CASCADE; CREATE SCHEMA " + scratch
	// prewarm gives Postgres the tables that fit in its buffers, which a scan alone would not leave there.
	prewarm = `BEGIN; DO $$ BEGIN
		CREATE EXTENSION IF NOT EXISTS pg_prewarm;
		PERFORM pg_prewarm(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
			AND pg_relation_size(oid) < pg_size_bytes(current_setting('shared_buffers'));
		EXCEPTION WHEN insufficient_privilege OR undefined_file OR feature_not_supported THEN NULL;
		END $$; ROLLBACK`
	describeDatabase = `
		SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('shared_buffers'), current_setting('work_mem'),
		       max(reltuples)::bigint, sum(pg_table_size(oid))
		FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'`
)

func (s *stage) introduce(ctx context.Context) error {
	if err := errors.Join(s.postgres.do(ctx, makeScratch), s.postgres.do(ctx, prewarm)); err != nil {
		return err
	}
	facts, err := s.postgres.row(ctx, describeDatabase)
	if err != nil {
		return err
	}
	if s.tableBytes, err = strconv.ParseFloat(facts[4], 64); err != nil {
		return errors.New("the database has no tables in the schema public")
	}
	s.printf("## %s\n\n%s. Postgres %s (shared_buffers=%s, work_mem=%s).\nThe tables take %s MB, and the largest has about %s rows.\n",
		s.folder, machine(), facts[0], facts[1], facts[2], figure(s.tableBytes/1e6), facts[3])
	if len(s.checked) > 0 {
		s.printf("Postgres runs only %s. Of other queries, only the route is checked.\n", strings.Join(s.checked, ", "))
	}
	return nil
}

// strike uses new sessions, since an interrupt may have broken the old ones.
func (s *stage) strike(ctx context.Context) error {
	err := s.postgres.redial(ctx)
	if err == nil {
		err = s.postgres.do(ctx, "DROP SCHEMA IF EXISTS "+scratch+" CASCADE")
	}
	return errors.Join(err, s.dropCube(ctx), s.stopCuboid())
}

func (s *stage) stopCuboid() error {
	if s.proxy == nil {
		return nil
	}
	return errors.Join(s.cuboid.hangUp(), s.proxy.Stop())
}

// restartCuboid starts a new process on the same files, and connects to it.
func (s *stage) restartCuboid(ctx context.Context) (err error) {
	if err := s.stopCuboid(); err != nil {
		return err
	}
	if s.proxy, err = s.rig.startCuboid(ctx, s.databaseURL); err != nil {
		return err
	}
	return s.cuboid.dial(ctx, through(s.proxy, s.databaseURL))
}

func (s *stage) dropCube(ctx context.Context) error {
	if s.built == nil {
		return nil
	}
	s.built = nil
	if err := s.cuboid.redial(ctx); err != nil {
		return err
	}
	return s.cuboid.do(ctx, "DROP CUBE "+s.cube.name)
}

// needCube builds the workload's cube, unless an earlier trial has.
func (s *stage) needCube(ctx context.Context) error {
	if s.built != nil {
		return nil
	}
	return s.rebuild(ctx, s.cube)
}

// rebuild replaces the cube. It does so in a new process, which has nothing in its caches or on its heap.
func (s *stage) rebuild(ctx context.Context, d definition) error {
	if err := s.dropCube(ctx); err != nil {
		return err
	}
	if err := s.restartCuboid(ctx); err != nil {
		return err
	}
	log.Printf("building the cube %s", d.name)
	peak := watchMemory(s.proxy.PID())
	seconds, err := stopwatch(func() error { return s.cuboid.do(ctx, "CREATE "+d.String()) })
	b := &build{seconds: seconds, peakAnonymous: peak(), peakResident: peakMemory.mebibytes(s.proxy.PID())}
	if err != nil {
		return fmt.Errorf("create the cube: %w", err)
	}
	s.built = b
	b.bytes, err = s.cubeBytes()
	return err
}

func (s *stage) cubeBytes() (size float64, err error) {
	err = filepath.WalkDir(localproxy.DataDir(s.rig.dir), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				size += float64(info.Size())
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // Cuboid has replaced it meanwhile
			return nil
		}
		return err
	})
	return size, err
}
