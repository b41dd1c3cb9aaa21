package cubestore

import (
	"math"
	"math/bits"
	"sync"
)

// A bitset is where sets are united. Reading the union empties it for the next.
type bitset struct {
	words  []uint64
	lo, hi int // the blocks outside this range are zero

	ids []int32 // scratch space for a scattered union
}

var emptyBitsets sync.Pool

// getBitset returns an empty bitset with room for so many blocks.
func getBitset(blocks int) *bitset {
	b, ok := emptyBitsets.Get().(*bitset)
	if !ok {
		b = &bitset{lo: math.MaxInt}
	}
	if len(b.words) < blocks*blockWords {
		b.words = make([]uint64, (blocks+blocks/16)*blockWords) // a dictionary grows a little at a time
	}
	return b
}

// addBare takes ids in any order.
func (b *bitset) addBare(r setReader, list []byte) {
	if len(list) == 0 {
		return
	}
	least, most := setBare(b.words, list, r.idBytes, r.idMask)
	b.lo, b.hi = min(b.lo, int(least/blockIDs)), max(b.hi, int(most/blockIDs)+1)
}

func (b *bitset) addRuns(data []byte) {
	for next := new(run); len(data) > 0; {
		data = next.cut(data)
		next.orInto(b.words)
		b.lo, b.hi = min(b.lo, next.first), max(b.hi, next.end)
	}
}

func (b *bitset) used() []uint64 { return b.words[min(b.lo, b.hi)*blockWords : b.hi*blockWords] }

// absorb moves other's ids into b.
func (b *bitset) absorb(other *bitset) {
	own := b.words[min(other.lo, other.hi)*blockWords : other.hi*blockWords]
	uniteWords(own, own, other.used())
	b.lo, b.hi = min(b.lo, other.lo), max(b.hi, other.hi)
	clear(other.used())
	other.reset()
}

func (b *bitset) reset() { b.lo, b.hi = math.MaxInt, 0 }

// sweepCost is that of reading and clearing one block.
var sweepCost = [...]int64{noVectors: 6, avx2: 3, avx512: 1}

// takeCount returns the size of the union of a row's sets, which have so many ids. If those are few and far apart,
// reading them again is quicker than sweeping the blocks between them.
func (b *bitset) takeCount(added int64, inputs []unionInput, row int) (n int) {
	if sweepCost[vectors]*int64(b.hi-b.lo) <= 2*added {
		n = drainWords(b.used())
	} else {
		eachSet(inputs, row, func(r setReader, data []byte, bare bool) { n += b.drainSet(r, data, bare) })
	}
	b.reset()
	return n
}

// drainSet counts and clears the words in which a set has ids, and perhaps others near them.
func (b *bitset) drainSet(r setReader, data []byte, bare bool) (n int) {
	b.ids = b.ids[:0]
	if bare {
		b.ids, data = r.appendSet(b.ids, data, bare), nil
	}
	for next := new(run); len(data) > 0; {
		if data = next.cut(data); sweepCost[vectors]*int64(next.end-next.first) <= int64(len(next.entries)) || next.form != offsetRun {
			n += drainWords(b.words[next.first*blockWords : next.end*blockWords])
		} else {
			b.ids = next.appendIDs(b.ids)
		}
	}
	for _, id := range b.ids {
		n += bits.OnesCount64(b.words[id>>6])
		b.words[id>>6] = 0
	}
	return n
}

// takeSet writes the union of so many ids. If they are few and far apart, it sorts them instead of sweeping.
func (b *bitset) takeSet(w *setWriter, added int64, inputs []unionInput, row int) {
	if sweepCost[vectors]*int64(b.hi-b.lo) <= 16*added {
		w.addBlocks(b.words, min(b.lo, b.hi), b.hi)
		clear(b.used())
	} else {
		b.ids = grow(nil, b.ids[:0], 2*int(added))
		eachSet(inputs, row, func(r setReader, data []byte, bare bool) { b.ids = r.appendSet(b.ids, data, bare) })
		clearBits(b.words, b.ids)
		w.add(sortIDs(b.ids, b.ids[len(b.ids):cap(b.ids)]))
	}
	b.reset()
}
