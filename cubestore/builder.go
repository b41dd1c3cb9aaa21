package cubestore

import (
	"context"
	"errors"
	"sync/atomic"
)

var errFinished = errors.New("cubestore: the builder is finished")

// Builder aggregates a stream of rows into a part. Its memory grows with the cells and distinct values
// that it has seen, not with the rows.
type Builder struct {
	streams []*Stream
	columns int // of a row
	rows    atomic.Int64
	mem     *arena
	loader  *loader
	budget  budgetRule

	stop    context.CancelCauseFunc
	failure func() error // why it takes no more rows, or nil
}

// Options are the arguments of [NewBuilder], [Merge] and [NewDelta].
type Options struct {
	// Dictionary is required.
	Dictionary *Dictionary
	// Memory is how many bytes of heap to use, or 0 for no limit. Past it a delta fails, and a build or a merge
	// goes on in nameless files in the dictionary's folder.
	Memory int64
}

func (o Options) validate() error {
	if o.Dictionary == nil {
		return errNoDictionary
	}
	return nil
}

// FinishOptions are the arguments of [Builder.Finish], [Merge], [Part.Replan] and [Estimator.Estimate].
type FinishOptions struct {
	// Rank is called for Min and Max of Bytes and Opaque fields, and for Distinct of Opaque ones.
	Rank Rank
	// Meta is stored as is.
	Meta []byte
	// Progress, unless nil, is told how many cuboids are built.
	Progress func(done, total int)
	// Layout guides the choice of cuboids. If its budget is too small, the error is a [*BudgetError].
	Layout Layout
}

// NewBuilder starts a build, which fails once ctx ends. The caller must call Close.
func NewBuilder(ctx context.Context, s Schema, o Options) (*Builder, error) {
	return newBuilder(ctx, s, len(s.Fields), o)
}

func newBuilder(ctx context.Context, s Schema, columns int, o Options) (*Builder, error) {
	if err := errors.Join(s.validate(), o.validate()); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	b := &Builder{
		columns: columns,
		mem:     spillingArena(o.Memory, o.Dictionary.dir),
		budget:  defaultBudget,
		stop:    stop,
		failure: func() error { return context.Cause(ctx) },
	}
	err := guard(func() error {
		b.loader = newLoader(forBuild, s, s.allFields(), o.Dictionary, b.mem)
		return nil
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	b.Streams(1)
	return b, nil
}

// Write is the [Stream.Write] of the builder's first stream.
func (b *Builder) Write(p []byte) (int, error) {
	if b.streams == nil {
		return 0, b.failure()
	}
	return b.streams[0].Write(p)
}

// fail ends the build and returns the first reason for that.
func (b *Builder) fail(err error) error {
	b.stop(err)
	return b.failure()
}

// Rows returns how many rows have been aggregated, or how many the grouped ones stand for. That is all of a stream's
// once its trailer is written. Any goroutine may call it.
func (b *Builder) Rows() int64 { return b.rows.Load() }

// Partitions returns how many of those rows have each value of the partition dimension, with "" for NULL. No stream
// may be being written.
func (b *Builder) Partitions() map[string]int64 {
	rows := map[string]int64{}
	if l := b.loader; l.schema.Partition >= 0 {
		values := l.fields[l.schema.Partition].values
		for code, n := range l.partitionRows.values[:values.len()] {
			rows[string(values.value(code))] += n
		}
	}
	return rows
}

// Finish makes the new ids durable, computes the cuboids and publishes them at path, by way of path + ".tmp".
// It calls o.Rank and o.Progress on the caller's goroutine.
func (b *Builder) Finish(ctx context.Context, path string, o FinishOptions) error {
	if err := b.drain(ctx); err != nil {
		return err
	}
	defer b.Close()
	return guard(func() error { return b.loader.finish(ctx, path, o, b.budget) })
}

// finish uses up the loader and releases its arena.
func (l *loader) finish(ctx context.Context, path string, o FinishOptions, usual budgetRule) error {
	if err := o.Layout.validate(l.schema); err != nil {
		return err
	}
	d, err := l.seal(ctx, o)
	if err != nil {
		return err
	}
	b := budget{o.Layout, d.Rows, l.dictionary.Size(), usual(d)}
	mem := l.mem.sibling()
	defer mem.release()
	blobs := d.blobs()
	for i := range d.Dimensions {
		blobs = append(blobs, &d.Dimensions[i].Values.Starts.Data, &d.Dimensions[i].Values.Data)
	}
	mem.keepBlobs(blobs)
	l.mem.release()
	*l = loader{}

	d.Meta = blob{bytes: o.Meta}
	if err := d.arrange(ctx, mem, b, o.Progress); err != nil {
		return err
	}
	mem.trim()
	return publish(ctx, path, d)
}

// drain checks that the streams are whole, and stops them.
func (b *Builder) drain(ctx context.Context) error {
	if err := b.failure(); err != nil {
		return err
	}
	for _, s := range b.streams {
		if !s.parser.ended {
			return b.fail(errors.New("cubestore: invalid COPY stream: the trailer is missing"))
		}
		b.loader.bytes += s.bytes
	}
	b.stop(errFinished)
	b.loader.rows, b.streams = b.Rows(), nil
	return ctx.Err()
}

// Close releases the builder's memory, once no stream is being written. It may be called more than once.
func (b *Builder) Close() {
	b.stop(errFinished)
	b.mem.release()
	b.loader, b.streams = nil, nil
}
