package cubestore

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// Result has one row for each group that is not empty, in no particular order. A query without keys has
// exactly one row.
type Result struct {
	Len    int
	Cuboid CuboidInfo // as [View.Choose] gives it

	groups     [][]int32
	dimensions map[int]Column
	aggregates []Column
	expanded   []int32
}

// Group returns each row's group under one of the query's keys.
func (r *Result) Group(key int) []int32 { return r.groups[key] }

// Dimension returns, for a dimension of some key, its value in one cell of each row: the same cell for every
// dimension.
func (r *Result) Dimension(dim int) Column {
	c, ok := r.dimensions[dim]
	if !ok {
		panic(fmt.Sprintf("cubestore: no key has dimension %d", dim))
	}
	return c
}

// Expanded returns, for each row, one row of the query's expansion that belongs to it: the one whose values
// Dimension gives. It is nil unless some key is of an expansion.
func (r *Result) Expanded() []int32 { return r.expanded }

// Aggregate returns each row's value of one of the query's aggregates.
func (r *Result) Aggregate(i int) Column { return r.aggregates[i] }

// Column is a list of values.
type Column struct {
	len    int
	encode func(dst []byte) []byte
	counts []int64
}

// Len returns the number of values.
func (c Column) Len() int { return c.len }

// Counts returns the values of a Count or a Distinct, which the caller may not change. It is nil for any other column.
func (c Column) Counts() []int64 { return c.counts }

// AppendTo appends each value as a big-endian int32 length (-1 for NULL) and its bytes, which makes the body of
// a Postgres binary array.
func (c Column) AppendTo(dst []byte) []byte {
	if c.len == 0 {
		return dst
	}
	return c.encode(dst)
}

const int64WireSize = 4 + 8

func int64Column(values []int64) Column {
	return Column{len: len(values), counts: values, encode: func(dst []byte) []byte {
		start := len(dst)
		dst = slices.Grow(dst, int64WireSize*len(values))[:start+int64WireSize*len(values)]
		for i, v := range values {
			out := dst[start+int64WireSize*i:][:int64WireSize]
			binary.BigEndian.PutUint32(out, 8)
			binary.BigEndian.PutUint64(out[4:], uint64(v))
		}
		return dst
	}}
}

// check makes sure that encoding the codes, which has no way to fail, will stay within the list.
func (l *valueList) check(codes []int32) error {
	for _, code := range codes {
		if uint32(code) >= uint32(l.Len) {
			return fmt.Errorf("%w: a code has no value", ErrCorrupt)
		}
	}
	return nil
}

// column returns the values of some codes, -1 being one for NULL.
func (l *valueList) column(codes []int32) Column {
	return Column{len: len(codes), encode: func(dst []byte) []byte {
		dst = slices.Grow(dst, len(codes)*(len(l.Data.bytes)/max(l.Len, 1)+1))
		if len(codes) > 8*l.Len {
			return l.appendRepeated(dst, codes)
		}
		for _, code := range codes {
			dst = l.appendCode(dst, code)
		}
		return dst
	}}
}

func (l *valueList) appendCode(dst []byte, code int32) []byte {
	if code < 0 {
		return appendNull(dst)
	}
	return append(dst, l.wire(int(code))...)
}

// appendRepeated is for codes that far outnumber the values. It copies a short value with one fixed-size move.
func (l *valueList) appendRepeated(dst []byte, codes []int32) []byte {
	const move = 16
	type entry struct {
		head [move]byte
		size int
	}
	entries := make([]entry, l.Len+1) // by code plus one
	entries[0].size = len(appendNull(entries[0].head[:0]))
	for code := range l.Len {
		entries[code+1].size = len(l.wire(code))
		copy(entries[code+1].head[:], l.wire(code))
	}
	for _, code := range codes {
		if e, at := &entries[code+1], len(dst); e.size <= move && at+move <= cap(dst) {
			*(*[move]byte)(dst[at : at+move]) = e.head
			dst = dst[:at+e.size]
		} else {
			dst = l.appendCode(dst, code)
		}
	}
	return dst
}
