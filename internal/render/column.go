package render

import (
	"encoding/binary"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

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

// Counts returns a column of bigints that are not NULL.
func Counts(values []int64, format int16) Column {
	if format == pgtype.TextFormatCode {
		return textCounts(values)
	}
	return binaryCounts(values)
}

// Figures returns a column of integers, numerics or texts, given as the body of a binary array. Texts cannot be sorted by.
func Figures(body []byte, typ uint32, format int16) Column {
	c := &figures{body: body, numeric: typ == pgtype.NumericOID, asText: format == pgtype.TextFormatCode && typ != pgtype.TextOID}
	c.starts = make([]int, 1, len(body)/12+2)
	for value := range pgarray.Elements(body) {
		c.starts = append(c.starts, c.starts[len(c.starts)-1]+4+len(value))
	}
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
	body            []byte
	starts          []int
	numeric, asText bool
}

// value is empty for NULL.
func (c *figures) value(row int) []byte { return c.body[c.starts[row]+4 : c.starts[row+1]] }

func (c *figures) appendCell(out []byte, row int) []byte {
	switch value := c.value(row); {
	case len(value) == 0 || !c.asText:
		return append(out, c.body[c.starts[row]:c.starts[row+1]]...)
	case c.numeric:
		return measured(cubestore.AppendNumericText(unmeasured(out), value), len(out))
	default:
		return measured(strconv.AppendInt(unmeasured(out), pgarray.Signed(value), 10), len(out))
	}
}

func (c *figures) appendKey(key []byte, row int) []byte {
	switch value := c.value(row); {
	case len(value) == 0:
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
