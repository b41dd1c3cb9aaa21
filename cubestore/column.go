package cubestore

import (
	"encoding/binary"
	"math/bits"
)

// padding follows packed values, so that the last one can be read with a whole-word load.
const padding = 8

// A column is a bit-packed array of integers. A constant one takes no space.
type column struct {
	Base int64 `json:"base,omitzero"` // added to every value
	Bits uint8 `json:"bits,omitzero"` // 0 to 56, or 64: a value never spans more than 8 bytes
	Data blob  `json:"data,omitzero"`
}

type integer interface{ int32 | int64 }

func packColumn[T integer](mem *arena, values []T) column {
	if len(values) == 0 {
		return column{}
	}
	least, most := values[0], values[0]
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	base, width := int64(least), uint(bits.Len64(uint64(int64(most)-int64(least))))
	if width == 0 {
		return column{Base: base}
	}
	if width > 56 {
		width = 64
	}
	data := alloc[byte](mem, packedSize(len(values), int(width)))
	var word uint64
	var at, used uint
	for _, v := range values {
		word |= uint64(int64(v)-base) << (used & 63)
		used += width
		binary.LittleEndian.PutUint64(data[at:at+8], word)
		at, word, used = at+used>>3, word>>(used&^7), used&7
	}
	return column{Base: base, Bits: uint8(width), Data: blob{bytes: data}}
}

func packedSize(n, width int) int { return (n*width+7)/8 + padding }

func (c *column) at(i int) int64 {
	if c.Bits == 0 {
		return c.Base
	}
	bit := uint(i) * uint(c.Bits)
	return c.Base + int64(binary.LittleEndian.Uint64(c.Data.bytes[bit>>3:])>>(bit&7)&(1<<c.Bits-1))
}

// repack returns a column of the codes at cells.
func repack(mem *arena, c *column, cells []int32) column {
	codes := gathered(mem, c, cells)
	defer free(mem, codes)
	return packColumn(mem, codes)
}

// seek returns the first index in lo to hi-1, a sorted range, whose value is at least v, or else hi.
// It gallops, since the answer is usually near.
func (c *column) seek(lo, hi int, v int64) int {
	step := 1
	for ; lo+step < hi && c.at(lo+step) < v; step *= 2 {
		lo += step
	}
	for hi = min(hi, lo+step); lo < hi; {
		if mid := int(uint(lo+hi) / 2); c.at(mid) < v {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func fill[T integer](s []T, v T) {
	for i := range s {
		s[i] = v
	}
}

// pick returns the values at some indexes.
func pick[T any, I int | int32](mem *arena, values []T, indexes []I) []T {
	picked := alloc[T](mem, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}

// translate replaces each value with its entry in table.
func translate(values, table []int32) {
	for i, v := range values {
		values[i] = table[v]
	}
}

// A valueList holds values as they go on the wire: a big-endian length (-1 for NULL), then the bytes.
type valueList struct {
	Len    int    `json:"len"`
	Starts column `json:"starts"` // Len+1 offsets into Data
	Data   blob   `json:"data"`
}

func packValues(mem *arena, n int, value func(i int) []byte) valueList {
	starts := alloc[int64](mem, n+1)
	defer free(mem, starts)
	for i := range n {
		starts[i+1] = starts[i] + 4 + int64(len(value(i)))
	}
	data := alloc[byte](mem, int(starts[n]))[:0]
	for i := range n {
		data = appendValue(data, value(i))
	}
	return valueList{Len: n, Starts: packColumn(mem, starts), Data: blob{bytes: data}}
}

// value returns nil for NULL.
func (l *valueList) value(i int) []byte {
	if wire := l.wire(i); int8(wire[0]) >= 0 {
		return wire[4:]
	}
	return nil
}

func (l *valueList) wire(i int) []byte { return l.Data.bytes[l.Starts.at(i):l.Starts.at(i+1)] }
