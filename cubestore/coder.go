package cubestore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
)

// A coder gives byte strings, and NULL, dense codes in the order in which it first sees them.
type coder struct {
	mem   *arena
	seed  maphash.Seed
	slots []slot // open addressing, at most three quarters full
	shift uint8
	data  []byte // the values, end to end
	count int
	// While all the values have one width, they need no offsets.
	width  int
	starts []int
	null   int32 // the code of NULL, or -1
}

// A slot holds a short value itself, and the hash of a longer one.
type slot struct {
	key  uint64
	size int32
	code int32 // plus one, so that zero is an empty slot
}

const (
	inlineSize  = 8
	lookupGroup = 128
	// spread is 2^64 over the golden ratio. Multiplying by it mixes a key into the top bits.
	spread = 0x9e3779b97f4a7c15
	// cachedSlots is the size up to which a table stays in cache.
	cachedSlots = 1 << 12
)

// inlineMasks keep the first so many bytes of a little-endian word.
var inlineMasks = [inlineSize + 1]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

func newCoder(mem *arena) *coder {
	c := &coder{mem: mem, seed: maphash.MakeSeed(), data: []byte{}, null: -1}
	c.resize(16)
	return c
}

// free gives back the coder's arrays. It cannot be used afterwards.
func (c *coder) free() {
	c.freeze()
	free(c.mem, c.data)
	free(c.mem, c.starts)
	c.data, c.starts = nil, nil
}

// freeze gives back what only encoding needs.
func (c *coder) freeze() {
	free(c.mem, c.slots)
	c.slots = nil
}

func (c *coder) len() int { return c.count }

func (c *coder) start(code int) int {
	if c.starts == nil {
		return code * c.width
	}
	return c.starts[code]
}

func (c *coder) size(code int) int { return c.start(code+1) - c.start(code) }

func (c *coder) value(code int) []byte {
	if code == int(c.null) {
		return nil
	}
	end := c.start(code + 1)
	return c.data[c.start(code):end:end]
}

// encode sets codes[i] to the code of value i.
func (c *coder) encode(codes []int32, v fieldValues) {
	var keys [lookupGroup]uint64
	for lo := 0; lo < len(v.spans); lo += len(keys) {
		spans := v.spans[lo:min(lo+len(keys), len(v.spans))]
		c.reserve(len(spans))
		c.keysOf(keys[:len(spans)], v.data, spans)
		if len(c.slots) > cachedSlots {
			c.warm(keys[:len(spans)], spans)
		}
		c.find(codes[lo:], keys[:len(spans)], v.data, spans)
	}
}

func (c *coder) keysOf(keys []uint64, data []byte, spans []span) {
	for i, s := range spans {
		if at := int(s.start); s.size <= inlineSize && at+inlineSize <= len(data) {
			keys[i] = binary.LittleEndian.Uint64(data[at:at+inlineSize]) & inlineMasks[max(s.size, 0)]
		} else {
			keys[i] = c.key(data, s)
		}
	}
}

func (c *coder) find(codes []int32, keys []uint64, data []byte, spans []span) {
	slots, shift := c.slots, c.shift
	for i, s := range spans {
		if hit := &slots[home(keys[i], shift)]; hit.key == keys[i] && hit.size == s.size && s.size <= inlineSize && hit.code != 0 {
			codes[i] = hit.code - 1
		} else {
			codes[i] = c.code(keys[i], data, s)
		}
	}
}

// codeOf returns the code of one value.
func (c *coder) codeOf(v []byte) int32 {
	s := span{size: int32(len(v))}
	if v == nil {
		s.size = -1
	}
	c.reserve(1)
	return c.code(c.key(v, s), v, s)
}

// reserve makes room in the table for n more values.
func (c *coder) reserve(n int) {
	if c.len()+n > math.MaxInt32 {
		panic(exhausted{fmt.Errorf("%w: more than 2^31 cells or distinct values", ErrTooLarge)})
	}
	for 4*(c.len()+n) > 3*len(c.slots) {
		c.resize(2 * len(c.slots))
	}
}

func (c *coder) key(data []byte, s span) uint64 {
	switch {
	case s.size <= 0:
		return 0
	case s.size > inlineSize:
		return maphash.Bytes(c.seed, data[s.start:s.start+s.size])
	default:
		return inlineKey(data[s.start : s.start+s.size])
	}
}

func inlineKey(v []byte) uint64 {
	if cap(v) >= inlineSize {
		return binary.LittleEndian.Uint64(v[:inlineSize]) & inlineMasks[len(v)]
	}
	var word [inlineSize]byte
	copy(word[:], v)
	return binary.LittleEndian.Uint64(word[:])
}

func home(key uint64, shift uint8) int { return int((key ^ key>>32) * spread >> (shift & 63)) }

// warm starts to load what looking up the keys will read: slots, and then the values that those do not hold.
func (c *coder) warm(keys []uint64, spans []span) {
	var scratch [lookupGroup]int
	slots, shift, homes, longest := c.slots, c.shift, scratch[:len(keys)], int32(0)
	for i, key := range keys {
		homes[i], longest = home(key, shift), max(longest, spans[i].size)
	}
	prefetch(slots, homes)
	if prefetch(slots[2:], homes); longest <= inlineSize {
		return
	}
	long := scratch[:0]
	for i, at := range homes {
		for slots[at].key != keys[i] && slots[at].code != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		if slots[at].size > inlineSize {
			long = append(long, int(slots[at].code-1))
		}
	}
	c.warmValues(long)
}

// warmValues uses up some codes.
func (c *coder) warmValues(codes []int) {
	if c.starts != nil {
		prefetch(c.starts, codes)
	}
	for i, code := range codes {
		codes[i] = c.start(code)
	}
	prefetch(c.data, codes)
}

// appendValues appends some values, end to end.
func (c *coder) appendValues(dst []byte, codes []int32) []byte {
	var scratch [lookupGroup]int
	for group := range slices.Chunk(codes, lookupGroup) {
		for i, code := range group {
			scratch[i] = int(code)
		}
		c.warmValues(scratch[:len(group)])
		for _, code := range group {
			dst = append(dst, c.value(int(code))...)
		}
	}
	return dst
}

func (c *coder) code(key uint64, data []byte, v span) int32 {
	for i := home(key, c.shift); ; i = (i + 1) & (len(c.slots) - 1) {
		s := &c.slots[i]
		if s.code == 0 {
			if *s = (slot{key, v.size, c.add(data[v.start:][:max(v.size, 0)]) + 1}); v.size < 0 {
				c.null = s.code - 1
			}
			return s.code - 1
		}
		if s.key == key && s.size == v.size &&
			(v.size <= inlineSize || bytes.Equal(c.data[c.start(int(s.code-1)):][:v.size], data[v.start:][:v.size])) {
			return s.code - 1
		}
	}
}

func (c *coder) add(v []byte) int32 {
	if c.count == 0 {
		c.width = len(v)
	}
	if c.starts == nil && len(v) != c.width {
		c.starts = alloc[int](c.mem, c.count+1)
		for code := range c.starts {
			c.starts[code] = code * c.width
		}
	}
	if c.data = append(grow(c.mem, c.data, len(v)), v...); c.starts != nil {
		c.starts = append(grow(c.mem, c.starts, 1), len(c.data))
	}
	c.count++
	return int32(c.count - 1)
}

func (c *coder) resize(n int) {
	old := c.slots
	c.slots, c.shift = alloc[slot](c.mem, n), uint8(64-bits.TrailingZeros(uint(n)))
	for _, s := range old {
		if s.code == 0 {
			continue
		}
		i := home(s.key, c.shift)
		for c.slots[i].code != 0 {
			i = (i + 1) & (n - 1)
		}
		c.slots[i] = s
	}
	free(c.mem, old)
}

// A recoder turns indexes of a list into codes. Only the values that it is asked for reach the coder.
type recoder struct {
	to    *coder
	list  *valueList
	codes []int32 // plus one
}

func (c *coder) recoder(list *valueList) recoder {
	return recoder{c, list, alloc[int32](c.mem, list.Len)}
}

func (r recoder) recode(indexes []int32) {
	for i, index := range indexes {
		if r.codes[index] == 0 {
			r.codes[index] = r.to.codeOf(r.list.value(int(index))) + 1
		}
		indexes[i] = r.codes[index] - 1
	}
}
