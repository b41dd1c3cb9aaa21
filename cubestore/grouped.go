package cubestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// NewGroupedBuilder is [NewBuilder] for rows that the database has grouped, by the dimensions and by whatever else it
// likes. A row has the dimensions, the number of rows that it stands for, and a value for each partial.
//
// The partials are the schema's measures, each once, and a Count of every measured field. Their values have the
// types of their Ops, but for a Distinct: that is the one value, besides NULL, that the group's rows have.
func NewGroupedBuilder(ctx context.Context, s Schema, partials []Measure, o Options) (*Builder, error) {
	if !s.hasPartials(partials) {
		return nil, errors.New("cubestore: the partials are not those of the schema")
	}
	b, err := newBuilder(ctx, s, s.Dimensions+1+len(partials), o)
	if err == nil {
		b.loader.partials = append([]Measure{}, partials...)
	}
	return b, err
}

func (s Schema) hasPartials(partials []Measure) bool {
	wanted := map[Measure]bool{}
	for _, m := range s.Measures {
		wanted[m], wanted[Measure{Count, m.Field}] = true, true
	}
	count := len(wanted)
	for _, m := range partials {
		delete(wanted, m)
	}
	return len(wanted) == 0 && len(partials) == count
}

func readCount(v []byte, most int64) (n int64, ok bool) {
	if !Int64.accepts(v) {
		return 0, false
	}
	n = readInteger(v)
	return n, n >= 0 && n <= most
}

// addGroups returns how many rows a batch stands for, and their bytes.
func (in *intake) addGroups(b *batch) (rows, bytes int64, err error) {
	dims, weights := in.schema.Dimensions, make([]int64, b.rows)
	for i := range weights {
		weight, ok := readCount(b.field(dims).at(i), maxRows)
		if !ok || weight == 0 {
			return 0, 0, errors.New("cubestore: a group has no count of rows")
		}
		weights[i], rows = weight, rows+weight
	}
	in.place(b)
	holding(&in.mu, func() {
		for i, cell := range in.cellOf {
			in.counts.add(cell, weights[i])
		}
		for i, code := range in.partitionCodes() {
			in.partitionRows.add(code, weights[i])
		}
	})
	for i, m := range in.partials {
		f := &in.fields[m.Field]
		if holding(&f.mu, func() { err = in.addPartials(f, m.Op, weights, b.field(dims+1+i)) }); err != nil {
			return 0, 0, fmt.Errorf("cubestore: field %d: %w", m.Field, err)
		}
	}
	return rows, in.ungroupedBytes(b, weights), nil
}

func (in *intake) addPartials(f *fieldLoader, op Op, weights []int64, values fieldValues) error {
	a := f.accumulator(op)
	if op != Count && a == nil {
		values, cells, _ := in.sift(values)
		err := f.check(values)
		if err == nil {
			in.pair(f, cells, values)
		}
		return err
	}
	for i, cell := range in.cellOf {
		switch v := values.at(i); {
		case op == Count:
			present, ok := readCount(v, weights[i])
			if !ok {
				return errors.New("a group counts more values than rows")
			}
			f.nulls.add(cell, weights[i]-present)
		case v == nil:
		case !op.resultType(f.typ).accepts(v):
			return fmt.Errorf("a value of %d bytes is not of the partial's type", len(v))
		case op == Sum && f.typ == Int64:
			a.addNumeric(cell, v)
		default: // a wider integer or float reads as well
			a.add(cell, v)
		}
	}
	return nil
}

func (op Op) resultType(field Type) Type {
	switch {
	case op != Sum:
		return field
	case field == Int64:
		return Numeric
	case field.isInteger():
		return Int64
	case field.isFloat():
		return Float64
	}
	return field
}

// ungroupedBytes returns about how long a batch's rows would have been one by one. The budget for cuboids follows from that.
func (l *loader) ungroupedBytes(b *batch, weights []int64) (bytes int64) {
	const rowHeader, valueHeader = 2, 4
	dims := l.schema.Dimensions
	for field, t := range l.schema.Fields {
		count, sample := dims, field
		if field >= dims {
			count = dims + 1 + slices.Index(l.partials, Measure{Count, field})
			sample = dims + 1 + slices.IndexFunc(l.partials, func(m Measure) bool { return m.Field == field && m.Op != Count })
		}
		for i, weight := range weights {
			size := t.size()
			if size == 0 && sample == dims {
				size = 1 // what is only counted is a flag
			} else if size == 0 || field < dims {
				size = len(b.field(sample).at(i))
			}
			bytes += weight*valueHeader + int64(size)*readInteger(b.field(count).at(i))
		}
	}
	for _, weight := range weights {
		bytes += weight * rowHeader
	}
	return bytes
}
