package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/cuboid-db/cuboid/internal/workload"
)

func (s *stage) runBuild(ctx context.Context) error {
	var anonymous, resident float64
	copies := []string{"columns", "joined"}
	seconds, err := interleave(exactly(s.rounds), len(copies)+1, func(i int) (float64, error) {
		if i < len(copies) {
			return s.timeBareCopy(ctx, s.extras[copies[i]])
		}
		if err := s.rebuild(ctx, s.cube); err != nil {
			return 0, err
		}
		anonymous, resident = max(anonymous, s.built.peakAnonymous), max(resident, s.built.peakResident)
		return s.built.seconds, nil
	})
	if err != nil {
		return err
	}
	if err := s.describe(ctx); err != nil {
		return err
	}
	s.printf("Times are medians of %d interleaved rounds, and memory is the most in any.\n", s.rounds)
	t := table{header: []string{
		"Cube", "Build, s", "COPY, s", "Build / COPY", "COPY with joins, s", "Build / that",
		"Anonymous memory, MiB", "With mapped files, MiB", "Files, MB", "% of the tables",
	}}
	bare, joined, build := seconds[0], seconds[1], seconds[2]
	t.add(s.cube.name, build, bare, build/bare, joined, build/joined, anonymous, resident, s.built.bytes/1e6, 100*s.built.bytes/s.tableBytes)
	t.print(s.out)
	return nil
}

func (s *stage) timeBareCopy(ctx context.Context, query string) (float64, error) {
	columns := strings.TrimSuffix(query, ";")
	if columns == "" || s.cubeFile != usualCube {
		return missing, nil
	}
	if s.built != nil {
		s.settle(ctx)
	}
	log.Print("running COPY")
	return stopwatch(func() error {
		_, err := s.postgres.CopyTo(ctx, io.Discard, "COPY ("+columns+") TO STDOUT (FORMAT binary)")
		return err
	})
}

// describe sets the cube that was built beside what EXPLAIN CREATE CUBE expects of it. It fails if the cube passes its max_size.
func (s *stage) describe(ctx context.Context) error {
	facts, err := s.cuboid.row(ctx, fmt.Sprintf(
		"SELECT count(*), (SELECT min(max_size) FROM cuboid.cubes WHERE %.0f > pg_size_bytes(max_size)) FROM cuboid.cuboids", s.built.bytes))
	if err != nil {
		return err
	}
	if facts[1] != "" {
		return fmt.Errorf("the cube takes %.0f bytes, and its max_size is %s", s.built.bytes, facts[1])
	}
	estimate, _, err := workload.Run(ctx, s.cuboid.PgConn, "EXPLAIN CREATE OR REPLACE "+s.cube.String())
	if err != nil {
		return err
	}
	var expected []string
	for i, field := range estimate.FieldDescriptions {
		expected = append(expected, fmt.Sprintf("%s %s", field.Name, estimate.Rows[0][i]))
	}
	s.printf("\nThe cube has %s cuboids. Its estimate: %s.\n", facts[0], strings.Join(expected, ", "))
	return nil
}

// runExtraction checks each cube by the first query.
func (s *stage) runExtraction(ctx context.Context) error {
	t := table{header: []string{"Extraction", "Build, s", "Anonymous memory, MiB", "Files, MB"}}
	for _, way := range []string{"raw", "pushdown"} {
		if err := s.rebuild(ctx, s.cube.with("extraction = "+way)); err != nil {
			return fmt.Errorf("%s: %w", way, err)
		}
		s.time(ctx, exactly(1), s.dashboard()[0], s.served(way))
		t.add("`"+way+"`", s.built.seconds, s.built.peakAnonymous, s.built.bytes/1e6)
	}
	t.print(s.out)
	return s.dropCube(ctx)
}
