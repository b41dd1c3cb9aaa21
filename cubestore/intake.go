package cubestore

import (
	"fmt"
	"sync"
)

// An intake is one goroutine's way into a loader. It locks one field at a time, so several mostly work at once.
type intake struct {
	*loader
	dimensions []int

	// The rest is of the current batch.
	codes  [][]int32 // by dimension
	keys   fieldValues
	cellOf []int32 // each row
	limit  int     // which they are less than

	// Of one field: the cells of the rows with a value and of those without, the values, and their codes.
	present, absent []int32
	spans           []span
	valueCodes      []int32
}

func (l *loader) newIntake() *intake {
	column := func() []int32 { return make([]int32, batchRows) }
	in := &intake{
		loader: l, dimensions: l.dims.Dims(), codes: make([][]int32, l.schema.Dimensions), keys: fieldValues{spans: make([]span, batchRows)},
		cellOf: column(), present: column(), absent: column(), spans: make([]span, batchRows), valueCodes: column(),
	}
	for _, dim := range in.dimensions {
		in.codes[dim] = column()
	}
	return in
}

// holding runs f under a lock, which it gives up even if memory runs out.
func holding(mu *sync.Mutex, f func()) {
	mu.Lock()
	defer mu.Unlock()
	f()
}

func (in *intake) add(b *batch) (err error) {
	if in.observe != nil {
		in.observe(b)
	}
	in.place(b)
	holding(&in.mu, func() {
		in.counts.count(in.cellOf, in.limit)
		for _, code := range in.partitionCodes() {
			in.partitionRows.add(code, 1)
		}
	})
	for i, field := range in.given {
		f := &in.fields[field]
		if f.nulls == nil {
			continue
		}
		values, present, absent := in.sift(b.field(i))
		holding(&f.mu, func() {
			f.countNulls(present, absent, in.limit)
			err = in.accumulate(f, present, values)
		})
		if err != nil {
			return fmt.Errorf("cubestore: field %d: %w", field, err)
		}
	}
	return nil
}

// partitionCodes returns those of the batch's rows, if a build has any.
func (in *intake) partitionCodes() []int32 {
	if in.purpose != forBuild || in.schema.Partition < 0 {
		return nil
	}
	return in.codes[in.schema.Partition][:len(in.cellOf)]
}

// place finds the cells of a batch's rows.
func (in *intake) place(b *batch) {
	for i, field := range in.given {
		if f := &in.fields[field]; field < len(in.codes) {
			holding(&f.mu, func() { f.values.encode(in.codes[field], b.field(i)) })
		}
	}
	in.findCells(b.rows)
}

// findCells finds those of n rows from their dimensions' codes.
func (in *intake) findCells(n int) {
	in.cellOf = in.cellOf[:n]
	holding(&in.mu, func() {
		for _, dim := range in.dimensions {
			in.keyLayout.widen(dim, in.codes[dim][:n])
		}
		in.keyLayout.pack(&in.keys, in.codes, n)
		in.cells.encode(in.cellOf, in.keys)
		in.limit = in.cells.len()
	})
}

// sift returns the values that are not NULL, their cells, and the cells of the other rows.
func (in *intake) sift(all fieldValues) (values fieldValues, present, absent []int32) {
	spans, present, absent, n := in.spans, in.present, in.absent, 0
	for i, cell := range in.cellOf {
		s := all.spans[i]
		spans[n], present[n], absent[i-n] = s, cell, cell
		n += int(s.size>>31 + 1)
	}
	return fieldValues{all.data, spans[:n]}, present[:n], absent[:len(in.cellOf)-n]
}

// accumulate gives each cell a value, which is not NULL.
func (in *intake) accumulate(f *fieldLoader, cells []int32, values fieldValues) error {
	if err := f.check(values); err != nil {
		return err
	}
	if f.pairs != nil {
		in.pair(f, cells, values)
	}
	for _, a := range f.accumulators {
		a.addAll(cells, values, in.limit)
	}
	if f.deltaIDs != nil {
		return f.deltaIDs.add(cells, values)
	}
	return nil
}

func (in *intake) pair(f *fieldLoader, cells []int32, values fieldValues) {
	f.values.encode(in.valueCodes, values)
	f.pairs.add(cells, in.valueCodes[:len(cells)], in.limit, f.values.len())
}
