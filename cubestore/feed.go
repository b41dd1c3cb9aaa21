package cubestore

import (
	"fmt"
	"slices"
)

// A Stream is one of the inputs of a [Builder]. Each may be written by a goroutine of its own, until Finish or Close.
// That goroutine also aggregates the rows, a batch at a time, while they are still in its cache.
type Stream struct {
	builder *Builder
	parser  copyParser
	batch   *batch
	intake  *intake
	bytes   int64 // that its rows take, or would one by one
	err     error
}

// Streams returns the builder's first n streams. Each must be given a whole COPY.
func (b *Builder) Streams(n int) []*Stream {
	for len(b.streams) < n {
		b.streams = append(b.streams, &Stream{builder: b, parser: copyParser{fields: b.columns}, batch: newBatch(b.columns), intake: b.loader.newIntake()})
	}
	return b.streams[:n]
}

// Write takes the next part of a binary COPY stream, header and trailer included, cut anywhere.
// A malformed value may be reported by a later call.
func (s *Stream) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, 64<<10) {
		if s.err == nil {
			s.batch.data = append(s.batch.data, piece...)
			s.err = s.parse()
		}
		if s.err != nil {
			return 0, s.err
		}
	}
	return len(p), nil
}

func (s *Stream) parse() error {
	for {
		full, err := s.parser.parse(s.batch)
		if err != nil {
			return s.builder.fail(fmt.Errorf("cubestore: invalid COPY stream: %w", err))
		}
		if !full && !s.parser.ended {
			return nil
		}
		if err := guard(s.flush); err != nil {
			return s.builder.fail(err)
		}
		if !full {
			return nil
		}
	}
}

// flush aggregates the batch, and starts it again with what was left unparsed.
func (s *Stream) flush() (err error) {
	b, rows, bytes := s.builder, int64(s.batch.rows), int64(s.parser.parsed)
	if err := b.failure(); err != nil {
		return err
	}
	if b.loader.partials == nil {
		err = s.intake.add(s.batch)
	} else {
		rows, bytes, err = s.intake.addGroups(s.batch)
	}
	if err != nil {
		return err
	}
	if b.rows.Add(rows) > maxRows {
		return errTooManyRows
	}
	s.bytes += bytes
	s.parser.restart(s.batch)
	return nil
}
