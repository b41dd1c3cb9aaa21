package cubestore

import (
	"context"
	"math"
	"math/bits"
)

// A keyPart is one component of the keys of some items.
type keyPart struct {
	size int                       // values are less than this
	read func(dst []int32, lo int) // fills dst with the values of the items from lo on
}

func listedKey(size int, values []int32) keyPart {
	return keyPart{size, func(dst []int32, lo int) { copy(dst, values[lo:]) }}
}

// sortKeys returns the codes of the given cells in those of dims that tell them apart, most significant first.
func (d *directory) sortKeys(c *cuboid, dims DimSet, cells []int32) []keyPart {
	dims = d.independent(dims)
	parts := make([]keyPart, 0, dims.count())
	for _, dim := range d.Order {
		if dims.has(dim) {
			parts = append(parts, keyPart{d.Dimensions[dim].Values.Len, func(dst []int32, lo int) {
				gather(dst, &c.Codes[dim], cells[lo:lo+len(dst)])
			}})
		}
	}
	return parts
}

// sortByKeys returns items 0 to n-1 in order of their keys. It is a stable radix sort.
func sortByKeys(ctx context.Context, mem *arena, n int, parts []keyPart) ([]int32, error) {
	order, digits, sorted := sequence(mem, n), alloc[int32](mem, n), alloc[int32](mem, n)
	var keys [chunkSize]uint64
	for end := len(parts); end > 0 && n > 1 && ctx.Err() == nil; {
		start, size := end-1, parts[end-1].size
		for ; start > 0 && size*parts[start-1].size <= min(4*n, 1<<16); start-- {
			size *= parts[start-1].size
		}
		next := alloc[int32](mem, size+1)
		for lo := 0; lo < n; lo += chunkSize {
			own := digits[lo:min(n, lo+chunkSize)]
			clear(own)
			readKeys(keys[:], own, parts[start:end], lo)
			for i, digit := range keys[:len(own)] {
				own[i] = int32(digit)
				next[digit+1]++
			}
		}
		for i := range size {
			next[i+1] += next[i]
		}
		for _, item := range order {
			sorted[next[digits[item]]] = item
			next[digits[item]]++
		}
		free(mem, next)
		order, sorted, end = sorted, order, start
	}
	free(mem, digits)
	free(mem, sorted)
	return order, ctx.Err()
}

// A numbering gives keys dense numbers in the order in which it first sees them: through an array when they lie
// close together, and otherwise by hashing. A key too wide for 64 bits takes several stages, each of which starts
// from the number that the one before gave.
type numbering struct {
	mem    *arena
	direct []int32 // by key, plus one; nil if there are stages
	stages []stage
	firsts []int32 // the first item with each number
}

type stage struct {
	end int // of the parts that it consumes
	keyTable
}

const maxDirectKeys = 1 << 23

// number numbers the keys of n items, writing the result to dst. It fails past limit distinct keys.
func number(ctx context.Context, mem *arena, dst []int32, parts []keyPart, limit int) (*numbering, error) {
	m := &numbering{mem: mem}
	n, span := len(dst), uint64(1)
	for i, p := range parts {
		size := uint64(max(p.size, 1))
		if span > math.MaxInt64/size {
			m.stages = append(m.stages, stage{i, keyTable{mem: mem}})
			span = uint64(max(n, 1))
		}
		span *= size
	}
	var err error
	if m.stages == nil && span <= uint64(min(16*n+1024, maxDirectKeys)) {
		m.direct, m.firsts = borrowZeros[int32](mem, int(span)), alloc[int32](mem, min(n, int(span), chunkSize))[:0]
		err = m.index(ctx, dst, parts)
	} else {
		m.stages = append(m.stages, stage{len(parts), keyTable{mem: mem}})
		err = m.hash(ctx, dst, parts, limit)
	}
	if err == nil && m.len() > limit {
		err = ErrTooLarge
	}
	return m, err
}

// release leaves only len and firsts.
func (m *numbering) release() {
	giveBack(m.mem, m.direct)
	m.direct, m.stages = nil, nil
}

// index numbers keys through the array. Reading them is shared between cores.
func (m *numbering) index(ctx context.Context, dst []int32, parts []keyPart) error {
	if len(dst) <= 4*shardSize {
		readNarrowKeys(dst, parts, 0)
	} else if err := shards(ctx, workers(), len(dst), func(_, lo, hi int) { readNarrowKeys(dst[lo:hi], parts, lo) }); err != nil {
		return err
	}
	for item := numberKnown(dst, m.direct); item < len(dst); item += numberKnown(dst[item:], m.direct) {
		for ; item < len(dst) && m.direct[dst[item]] == 0; item++ {
			m.firsts = append(grow(m.mem, m.firsts, 1), int32(item))
			m.direct[dst[item]], dst[item] = int32(len(m.firsts)), int32(len(m.firsts)-1)
		}
	}
	return ctx.Err()
}

// numberKnown replaces keys with their numbers up to the first that has none, and returns how many it replaced.
func numberKnown(keys, direct []int32) int {
	for i, key := range keys {
		if direct[key] == 0 {
			return i
		}
		keys[i] = direct[key] - 1
	}
	return len(keys)
}

// readNarrowKeys sets keys, which must fit, to those of the items from first on.
func readNarrowKeys(keys []int32, parts []keyPart, first int) {
	if len(parts) == 0 {
		clear(keys)
		return
	}
	digits := borrow[int32](nil, chunkSize)
	for lo := 0; lo < len(keys); lo += chunkSize {
		own := keys[lo:min(len(keys), lo+chunkSize)]
		parts[0].read(own, first+lo)
		for _, p := range parts[1:] {
			p.read(digits[:len(own)], first+lo)
			shiftIn(own, digits, int32(p.size))
		}
	}
	giveBack(nil, digits)
}

// hash numbers keys through the stages. It gives up past limit distinct keys.
func (m *numbering) hash(ctx context.Context, dst []int32, parts []keyPart, limit int) error {
	keys := borrow[uint64](m.mem, min(len(dst), 2*workers()*shardSize))
	defer giveBack(m.mem, keys)
	for lo, last := 0, &m.stages[len(m.stages)-1]; lo < len(dst) && m.len() <= limit; lo += len(keys) {
		numbers := dst[lo:min(len(dst), lo+len(keys))]
		if err := m.insert(ctx, numbers, keys, parts, lo); err != nil {
			return err
		}
		m.firsts = grow(m.mem, m.firsts, last.len-len(m.firsts))
		for i := 0; len(m.firsts) < last.len; i++ {
			if int(numbers[i]) == len(m.firsts) {
				m.firsts = append(m.firsts, int32(lo+i))
			}
		}
	}
	return nil
}

// insert numbers the items from first on. Reading their keys is most of the work, and that is shared between cores.
func (m *numbering) insert(ctx context.Context, dst []int32, keys []uint64, parts []keyPart, first int) error {
	clear(dst)
	start := 0
	for i := range m.stages {
		s, own := &m.stages[i], parts[start:m.stages[i].end]
		if err := shards(ctx, workers(), len(dst), func(_, lo, hi int) { readKeys(keys[lo:], dst[lo:hi], own, first+lo) }); err != nil {
			return err
		}
		for lo := 0; lo < len(dst); lo += chunkSize {
			hi := min(len(dst), lo+chunkSize)
			s.insert(dst[lo:hi], keys[lo:hi])
		}
		start = s.end
	}
	return ctx.Err()
}

// readKeys appends the parts, as digits, to the numbers of the items from first on. It uses those up.
func readKeys(keys []uint64, numbers []int32, parts []keyPart, first int) {
	for lo := 0; lo < len(numbers); lo += chunkSize {
		values := numbers[lo:min(len(numbers), lo+chunkSize)]
		keys := keys[lo:][:len(values)]
		for i, number := range values {
			keys[i] = uint64(number)
		}
		for _, p := range parts {
			p.read(values, first+lo)
			size := uint64(p.size)
			for i, v := range values {
				keys[i] = keys[i]*size + uint64(v)
			}
		}
	}
}

func (m *numbering) len() int { return len(m.firsts) }

// find sets dst to the numbers of the items from lo on, whose keys have been seen. It only reads m.
func (m *numbering) find(dst []int32, parts []keyPart, lo int) {
	if direct := m.direct; direct != nil {
		readNarrowKeys(dst, parts, lo)
		for i, key := range dst {
			dst[i] = direct[key] - 1
		}
		return
	}
	keys := borrow[uint64](nil, chunkSize)
	for at := 0; at < len(dst); at += chunkSize {
		numbers, start := dst[at:min(len(dst), at+chunkSize)], 0
		clear(numbers)
		for i := range m.stages {
			s := &m.stages[i]
			readKeys(keys, numbers, parts[start:s.end], lo+at)
			s.find(numbers, keys[:len(numbers)])
			start = s.end
		}
	}
	giveBack(nil, keys)
}

// A keyTable numbers integers by hashing.
type keyTable struct {
	mem   *arena
	len   int
	slots []keySlot
}

type keySlot struct {
	key    uint64
	number int32 // plus one, so that zero is empty
}

func (t *keyTable) insert(dst []int32, keys []uint64) {
	if need := 2 * (t.len + len(keys)); need > len(t.slots) {
		old := t.slots
		t.slots = alloc[keySlot](t.mem, 1<<bits.Len(uint(need)))
		for _, s := range old {
			if s.number != 0 {
				*t.slot(s.key) = s
			}
		}
		free(t.mem, old)
	}
	for i, key := range keys {
		s := t.slot(key)
		if s.number == 0 {
			t.len++
			*s = keySlot{key, int32(t.len)}
		}
		dst[i] = s.number - 1
	}
}

func (t *keyTable) find(dst []int32, keys []uint64) {
	for i, key := range keys {
		dst[i] = t.slot(key).number - 1
	}
}

func (t *keyTable) slot(key uint64) *keySlot {
	i, _ := bits.Mul64(key*spread, uint64(len(t.slots)))
	for t.slots[i].number != 0 && t.slots[i].key != key {
		i = (i + 1) & uint64(len(t.slots)-1)
	}
	return &t.slots[i]
}
