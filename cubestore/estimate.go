package cubestore

import (
	"context"
	"time"
)

// SampleRows is about how many rows an [Estimator] should be given.
const SampleRows = 200_000

// Estimate is what a build is expected to give.
type Estimate struct {
	Cuboids []CuboidInfo
	// Bytes is the size of the part and the dictionary, and Kept how much of that no budget can save.
	Bytes, Kept int64
	// Build is the time that it takes if the rows arrive without delay.
	Build time.Duration
}

// Estimator foretells a build from a uniform sample of its rows. It touches no file, and belongs to one goroutine.
type Estimator struct {
	builder *Builder
	codes   [][]int32 // of each row, by field; nil for those that are neither dimensions nor counted
}

// NewEstimator starts an estimate, which fails with [ErrTooLarge] past so many bytes of memory. The caller must call Close.
func NewEstimator(ctx context.Context, s Schema, memory int64) (*Estimator, error) {
	b, err := NewBuilder(ctx, s, Options{&Dictionary{}, memory})
	if err != nil {
		return nil, err
	}
	e, l := &Estimator{b, make([][]int32, len(s.Fields))}, b.loader
	l.observe = func(rows *batch) {
		for i := range l.fields {
			if values, before := l.fields[i].values, len(e.codes[i]); values != nil {
				e.codes[i] = grow(l.mem, e.codes[i], rows.rows)[:before+rows.rows]
				values.encode(e.codes[i][before:], rows.field(i))
			}
		}
	}
	return e, nil
}

// Write is like [Builder.Write].
func (e *Estimator) Write(p []byte) (int, error) { return e.builder.Write(p) }

// Rows returns how many rows have been written.
func (e *Estimator) Rows() int64 { return e.builder.Rows() }

// Close releases the estimator's memory. It may be called more than once.
func (e *Estimator) Close() { e.builder.Close() }

// Estimate foretells one part of so many rows. If they would not fit f.Layout.MaxSize, it returns the estimate of
// what must be kept, and a [*BudgetError].
func (e *Estimator) Estimate(ctx context.Context, rows int64, f FinishOptions) (result Estimate, err error) {
	if err := e.builder.drain(ctx); err != nil {
		return result, err
	}
	defer e.Close()
	err = guard(func() error {
		l := e.builder.loader
		if err := f.Layout.validate(l.schema); err != nil {
			return err
		}
		s := l.newSealer()
		if err := s.rankFields(ctx, f.Rank); err != nil {
			return err
		}
		if err := s.sealCells(ctx); err != nil {
			return err
		}
		fc := &forecast{directory: s.dir, fields: l.fields, codes: e.codes, scale: float64(max(rows, l.rows)) / float64(max(l.rows, 1))}
		fc.InputBytes = int64(fc.scale * float64(l.bytes))
		return fc.run(ctx, f.Layout, &result)
	})
	return result, err
}
