package cubestore

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

// An idTable is some values of a field in the order of their ids, and a hash table to find them by.
type idTable struct {
	Field int `json:"field"`
	First int `json:"first"` // id; the others follow it
	Len   int `json:"len"`
	// Value i starts at i*Stride + Starts[i] of Data, so values of one length need no offsets.
	Stride int    `json:"stride"`
	Starts column `json:"starts"`
	Data   blob   `json:"data"`
	// Slots use open addressing. Each holds a value's index plus one, and in the bits to spare, some of its hash.
	Seed  uint64 `json:"seed"`
	Slots blob   `json:"slots"`
}

const idSlotSize = 4

func slotsFor(n int) int { return n + n/2 + 1 }

// newIDTable returns the table of n distinct values, given their sizes and a way to copy them all.
func newIDTable(mem *arena, n int, size func(i int) int, appendValues func(data []byte) []byte) idTable {
	t := idTable{Len: n, Seed: rand.Uint64(), Stride: math.MaxInt32}
	starts := alloc[int64](mem, n+1)
	defer free(mem, starts)
	for i := range n {
		size := size(i)
		starts[i+1], t.Stride = starts[i]+int64(size), min(t.Stride, size)
	}
	t.Data.bytes = appendValues(alloc[byte](mem, int(starts[n]))[:0])
	for i := range starts {
		starts[i] -= int64(i) * int64(t.Stride)
	}
	t.Starts, t.Slots.bytes = packColumn(mem, starts), alloc[byte](mem, idSlotSize*slotsFor(n))
	t.index()
	return t
}

// index fills the slots. No two values may be the same.
func (t *idTable) index() {
	var g probeGroup
	for lo := 0; lo < t.Len; lo += lookupGroup {
		for g.len = 0; g.len < min(lookupGroup, t.Len-lo); {
			g.add(t.value(lo+g.len), 0)
		}
		g.start(t)
		for i, at := range g.places[:g.len] {
			for t.slot(at) != 0 {
				at = t.next(at)
			}
			binary.LittleEndian.PutUint32(t.Slots.bytes[idSlotSize*at:], g.tags[i]|uint32(lo+i+1))
		}
	}
}

func (t *idTable) valid() bool {
	return min(t.First, t.Len, t.Stride) >= 0 && t.Len < math.MaxInt32-t.First && t.slots() == slotsFor(t.Len) && t.Starts.valid(t.Len+1) &&
		t.start(0) == 0 && t.start(t.Len) == len(t.Data.bytes)
}

func (t *idTable) start(i int) int    { return i*t.Stride + int(t.Starts.at(i)) }
func (t *idTable) value(i int) []byte { return t.Data.bytes[t.start(i):t.start(i+1)] }

func (t *idTable) slots() int { return len(t.Slots.bytes) / idSlotSize }
func (t *idTable) slot(at int) uint32 {
	return binary.LittleEndian.Uint32(t.Slots.bytes[idSlotSize*at:])
}
func (t *idTable) tagMask() uint32 { return math.MaxUint32 << bits.Len(uint(t.Len)) }

func (t *idTable) next(at int) int {
	if at+1 == t.slots() {
		return 0
	}
	return at + 1
}

// warm starts to load some values, and leaves their offsets in place of their indexes.
func (t *idTable) warm(indexes []int) {
	for i, index := range indexes {
		indexes[i] = t.start(index)
	}
	prefetch(t.Data.bytes, indexes)
}

// copyValues fills in the values of those ids that are among the n from start on, where the table's own begin.
func (t *idTable) copyValues(dst *fieldValues, ids []int32, start, n int) {
	var scratch [lookupGroup]int
	own := func(id int32) bool { return int(id) >= start && int(id) < start+n }
	for lo := 0; lo < len(ids); lo += lookupGroup {
		group, indexes := ids[lo:min(len(ids), lo+lookupGroup)], scratch[:0]
		for _, id := range group {
			if own(id) {
				indexes = append(indexes, int(id)-start)
			}
		}
		t.warm(indexes)
		for i, id := range group {
			if own(id) {
				dst.set(lo+i, t.value(int(id)-start))
			}
		}
	}
}

// hash gives the same result in every process, unlike maphash.
func (t *idTable) hash(v []byte) uint64 {
	fold := func(x uint64) uint64 {
		hi, lo := bits.Mul64(x, spread)
		return hi ^ lo
	}
	h := t.Seed + uint64(len(v))
	if len(v) <= inlineSize {
		return fold(fold(h ^ inlineKey(v)))
	}
	for rest := v; len(rest) > 8; rest = rest[8:] {
		h = fold(h ^ binary.LittleEndian.Uint64(rest))
	}
	return fold(fold(h ^ binary.LittleEndian.Uint64(v[len(v)-8:])))
}

// seek returns the first slot from one on that is empty or has a tag, and the index that it holds, or -1.
func (t *idTable) seek(at int, tag, mask uint32) (place, index int) {
	for range t.slots() {
		if s := t.slot(at); s&mask == tag || s == 0 {
			return at, int(s&^mask) - 1
		}
		at = t.next(at)
	}
	panic("an id table has no empty slot")
}

// A probeGroup is some values that are looked up together, so that their cache misses overlap.
type probeGroup struct {
	len    int
	values [lookupGroup][]byte
	ids    [lookupGroup]int32
	tags   [lookupGroup]uint32
	places [lookupGroup]int // the next slot to try
}

func (g *probeGroup) add(v []byte, id int32) (full bool) {
	g.values[g.len], g.ids[g.len] = v, id
	g.len++
	return g.len == lookupGroup
}

func (g *probeGroup) start(t *idTable) {
	var offsets [lookupGroup]int
	mask := t.tagMask()
	for i, v := range g.values[:g.len] {
		h := t.hash(v)
		at, _ := bits.Mul64(h, uint64(t.slots()))
		g.tags[i], g.places[i], offsets[i] = uint32(h)&mask, int(at), idSlotSize*int(at)
	}
	prefetch(t.Slots.bytes, offsets[:g.len])
}

// find empties the group, whose ids are indexes of dst, and sets those of the values that it finds to their ids.
func (g *probeGroup) find(t *idTable, dst []int32) {
	g.start(t)
	var candidates, offsets [lookupGroup]int
	mask := t.tagMask()
	for i := range g.len {
		g.places[i], candidates[i] = t.seek(g.places[i], g.tags[i], mask)
		offsets[i] = max(candidates[i], 0)
	}
	t.warm(offsets[:g.len])
	for i, v := range g.values[:g.len] {
		at, index := g.places[i], candidates[i]
		for tries := t.Len; index >= 0 && !bytes.Equal(t.value(index), v); tries-- {
			if at, index = t.seek(t.next(at), g.tags[i], mask); tries == 0 {
				panic("an id table has no empty slot")
			}
		}
		if index >= 0 {
			dst[g.ids[i]] = int32(t.First + index)
		}
	}
	g.len = 0
}
