package render

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
)

// A Column has a value for each row of a batch.
type Column interface {
	// appendCell appends the value's length and bytes.
	appendCell(out []byte, row int) []byte
	// appendKey appends bytes that sort as the value does, or none for NULL. No key is a prefix of another.
	appendKey(key []byte, row int) []byte
}

// Labels returns the column that shows, for each row, the cell of its group. A cell has its length in front.
// With no groups, there is one cell. To sort by, cells must be binary integers that are not negative.
func Labels(cells [][]byte, groups []int32) Column {
	if groups == nil {
		return constant(cells[0])
	}
	return &labels{cells, groups}
}

type constant []byte

func (c constant) appendCell(out []byte, _ int) []byte { return append(out, c...) }
func (c constant) appendKey(key []byte, _ int) []byte  { return append(key, c[4:]...) }

type labels struct {
	cells  [][]byte
	groups []int32
}

func (c *labels) appendCell(out []byte, row int) []byte {
	return append(out, c.cells[c.groups[row]]...)
}
func (c *labels) appendKey(key []byte, row int) []byte {
	return append(key, c.cells[c.groups[row]][4:]...)
}

// Figures returns a column of the store's integers, or its numerics, in text or binary format.
func Figures(values cubestore.Column, numeric, asText bool) Column {
	if counts := values.Counts(); counts != nil && asText {
		return textCounts(counts)
	} else if counts != nil {
		return binaryCounts(counts)
	}
	c := &figures{values: make([][]byte, 0, values.Len()), numeric: numeric, asText: asText}
	c.values = slices.AppendSeq(c.values, pgarray.Elements(values.AppendTo(nil)))
	return c
}

type textCounts []int64

// shortCells has the cell of each number of up to four digits, which fits one word.
var shortCells = func() (cells [10000]uint64) {
	for n := range cells {
		var cell [8]byte
		copy(cell[:], pgarray.Append(nil, strconv.AppendInt(nil, int64(n), 10)))
		cells[n] = binary.LittleEndian.Uint64(cell[:])
	}
	return cells
}()

func (c textCounts) appendCell(out []byte, row int) []byte {
	if n := uint64(c[row]); n < uint64(len(shortCells)) {
		cell := shortCells[n]
		return binary.LittleEndian.AppendUint64(out, cell)[:len(out)+4+int(byte(cell>>24))]
	}
	return measured(strconv.AppendInt(unmeasured(out), c[row], 10), len(out))
}

func (c textCounts) appendKey(key []byte, row int) []byte { return appendOrdered(key, c[row]) }

type binaryCounts []int64

func (c binaryCounts) appendCell(out []byte, row int) []byte {
	return binary.BigEndian.AppendUint64(append(out, 0, 0, 0, 8), uint64(c[row]))
}

func (c binaryCounts) appendKey(key []byte, row int) []byte { return appendOrdered(key, c[row]) }

type figures struct {
	values          [][]byte // in binary format
	numeric, asText bool
}

func (c *figures) appendCell(out []byte, row int) []byte {
	switch value := c.values[row]; {
	case value == nil || !c.asText:
		return pgarray.AppendNullable(out, value)
	case c.numeric:
		return measured(cubestore.AppendNumericText(unmeasured(out), value), len(out))
	default:
		return measured(strconv.AppendInt(unmeasured(out), pgarray.Signed(value), 10), len(out))
	}
}

func (c *figures) appendKey(key []byte, row int) []byte {
	switch value := c.values[row]; {
	case value == nil:
		return key
	case c.numeric:
		return cubestore.AppendNumericKey(key, value)
	default:
		return appendOrdered(key, pgarray.Signed(value))
	}
}

// unmeasured starts a cell whose length is not yet known, and measured ends one that started at some offset.
func unmeasured(out []byte) []byte { return append(out, 0, 0, 0, 0) }

func measured(out []byte, start int) []byte {
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	return out
}

func appendOrdered(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^1<<63)
}
