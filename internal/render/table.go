// Package render writes a scan's rows as the messages that Postgres would send for them.
//
// It formats integers and numerics, whose text depends on no setting. Any other value is a label: Postgres has
// formatted or ranked it once, and it is copied.
package render

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// A Table is a result: the rows of its batches, sorted and cut.
type Table struct {
	Batches []Batch
	Order   []Direction
	// Limit is negative if there is none.
	Offset, Limit int

	places []place // from Sort
}

// A Batch is some rows. It has a column in Order for each of the table's directions.
type Batch struct {
	Len            int
	Columns, Order []Column
}

// A Direction says how one column sorts.
type Direction struct{ Descending, NullsFirst bool }

// chunkBytes is about how much is handed over at a time.
const chunkBytes = 48 << 10

// Write gives emit the DataRow messages of a table that has been sorted, several at a time, and returns their number.
// emit may not keep them.
func (t *Table) Write(emit func(messages []byte) error) (rows int, err error) {
	var out []byte
	for batch, row := range t.rows {
		if rows++; len(out) > chunkBytes {
			if err := emit(out); err != nil {
				return 0, err
			}
			out = out[:0]
		}
		out = batch.appendRow(out, row)
	}
	return rows, emit(out)
}

func (b *Batch) appendRow(out []byte, row int) []byte {
	start := len(out)
	out = append(out, 'D', 0, 0, 0, 0, byte(len(b.Columns)>>8), byte(len(b.Columns)))
	for _, c := range b.Columns {
		out = c.appendCell(out, row)
	}
	binary.BigEndian.PutUint32(out[start+1:], uint32(len(out)-start-1))
	return out
}

// rows yields those that the table shows, in order.
func (t *Table) rows(yield func(*Batch, int) bool) {
	seen := 0
	offer := func(batch *Batch, row int) bool {
		seen++
		return seen <= t.Offset || (t.Limit < 0 || seen <= t.Offset+t.Limit) && yield(batch, row)
	}
	if t.Order != nil {
		for _, p := range t.places {
			if !offer(&t.Batches[p.batch], int(p.row)) {
				return
			}
		}
		return
	}
	for i := range t.Batches {
		for row := range t.Batches[i].Len {
			if !offer(&t.Batches[i], row) {
				return
			}
		}
	}
}

// A place is a row, with bytes that sort as it does.
type place struct {
	key        []byte
	batch, row int32
}

func (p place) compare(q place) int {
	if c := bytes.Compare(p.key, q.key); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(p.batch, q.batch), cmp.Compare(p.row, q.row))
}

// Sort puts the rows in the table's order, if it has one, at least as far as the limit.
func (t *Table) Sort() {
	if t.Order == nil {
		return
	}
	total := 0
	for _, b := range t.Batches {
		total += b.Len
	}
	wanted := total
	if t.Limit >= 0 {
		wanted = min(total, t.Offset+t.Limit)
	}
	places := make([]place, 0, min(total, 2*wanted+64))
	keys := make([]byte, 0, 10*len(t.Order)*cap(places))
	var beaten []byte // the key of a row that has been dropped
	for i, b := range t.Batches {
		for row := range b.Len {
			start := len(keys)
			if keys = t.appendKey(keys, b.Order, row); beaten != nil && bytes.Compare(keys[start:], beaten) >= 0 {
				keys = keys[:start]
				continue
			}
			if places = append(places, place{keys[start:], int32(i), int32(row)}); len(places) == cap(places) && len(places) < total {
				slices.SortFunc(places, place.compare)
				places, beaten = places[:wanted], places[wanted].key
			}
		}
	}
	slices.SortFunc(places, place.compare)
	t.places = places
}

func (t *Table) appendKey(key []byte, columns []Column, row int) []byte {
	const nullFirst, value, nullLast = 0, 1, 2
	for i, direction := range t.Order {
		start := len(key)
		switch key = columns[i].appendKey(append(key, value), row); {
		case len(key) > start+1 && direction.Descending:
			for at := start + 1; at < len(key); at++ {
				key[at] = ^key[at]
			}
		case len(key) > start+1:
		case direction.NullsFirst:
			key[start] = nullFirst
		default:
			key[start] = nullLast
		}
	}
	return key
}
