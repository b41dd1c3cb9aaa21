package cubestore

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	sampledCells     = 1 << 13
	sampledPairs     = 1 << 15
	sampledStretches = 24 // at most, and at least half as many
)

// A sample is some cells of the base cuboid.
type sample struct {
	codes [][]int32 // by dimension
	len   int
	scale float64 // the whole over the sample
}

func newSample(base *cuboid, cells []int32, whole int) sample {
	s := sample{len: len(cells), scale: float64(whole) / float64(max(len(cells), 1))}
	for dim := range base.Codes {
		s.codes = append(s.codes, gathered(nil, &base.Codes[dim], cells))
	}
	return s
}

// recoded returns the sample with one dimension's codes translated.
func (s sample) recoded(dim int, table []int32) sample {
	s.codes = slices.Clone(s.codes)
	s.codes[dim] = pick(nil, table, s.codes[dim])
	return s
}

// spread32 is 2^32 over the golden ratio.
const spread32 = -0x61c88647

// project numbers the cells of a smaller cuboid that the sample's fall in, from lo up to hi. It goes by a hash of
// their codes, which rarely takes two for one. The caller gives the numbers back.
func (s sample) project(dims DimSet, lo, hi int) (cells []int32, n int32) {
	type slot struct{ key, number int32 } // plus one
	shift := 32 - bits.Len(uint(2*(hi-lo)))
	cells, slots := borrowZeros[int32](nil, hi-lo), borrowZeros[slot](nil, 1<<(32-shift))
	defer giveBack(nil, slots)
	for ; dims != 0; dims &= dims - 1 {
		shiftIn(cells, s.codes[dims.first()][lo:hi], spread32)
	}
	for i, key := range cells {
		at := int(uint32((key^key>>16)*spread32) >> (shift & 31))
		for slots[at].key != key && slots[at].number != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		number := slots[at].number
		isNew := (number - 1) >> 31 // -1 if so
		n -= isNew
		number |= n & isNew
		slots[at], cells[i] = slot{key, number}, number-1
	}
	return cells, n
}

// sampleCells draws cells at random, without repeats.
func sampleCells(base *cuboid, rng *rand.Rand) sample {
	var cells []int32
	wanted := min(max(sampledCells, base.Cells/256), 4*sampledCells) // too small a share hides most of a large cuboid
	rate := -math.Log1p(-min(1, float64(wanted)/float64(base.Cells)))
	gap := func() int { return int(rng.ExpFloat64() / rate) }
	for cell := gap(); cell < base.Cells; cell += 1 + gap() {
		cells = append(cells, int32(cell))
	}
	return newSample(base, cells, base.Cells)
}

// cells estimates how many combinations of dims the whole has.
func (s sample) cells(dims DimSet) float64 {
	cells, n := s.project(dims, 0, s.len)
	defer giveBack(nil, cells)
	return extrapolate(cells, int(n), s.scale)
}

// extrapolate estimates how many kinds there are among scale times as many items. These are of kinds 0 to seen-1.
//
// New kinds turn up at a rate that falls as a power of the sample's size. The power is fitted to how many have been
// seen once, twice and three times; if all are equally likely, this is Chao's estimator.
func extrapolate(kinds []int32, seen int, scale float64) float64 {
	counts := borrowZeros[int32](nil, seen)
	defer giveBack(nil, counts)
	for _, kind := range kinds {
		counts[kind]++
	}
	var times [5]float64
	for _, n := range counts {
		times[min(n, 4)]++
	}
	more := scale - 1
	if more <= 0 || times[1] == 0 || times[2] == 0 {
		return float64(seen) + times[1]*max(more, 0)
	}
	const tiny = 1e-9
	decay := 2 * times[2] / times[1]
	unevenness := max(tiny, 3*(times[3]-math.Sqrt(times[3]))/times[2]-decay) // less its noise
	power := 1 - decay/unevenness + tiny
	return float64(seen) + times[1]*math.Expm1(power*math.Log1p(unevenness*more))/(power*unevenness)
}

// An idSample has every cell of the ids in some evenly spaced stretches. Taking neighbours shows how dense a
// cuboid's sets would be, as well as how large.
type idSample struct {
	sample
	ids     []int32 // of each cell, ascending
	ends    []int   // of each stretch's cells
	stretch int32   // how many ids one has
}

func (d *directory) sampleIDs(mem *arena, base *cuboid, space int) idSample {
	r, size, total := d.setReader(base, space), max(1, d.Spaces[space].Size), 0
	var cells, counts [chunkSize]int32
	var starts [chunkSize]int64
	chunk := func(lo int) []int32 {
		own := cells[:min(chunkSize, base.Cells-lo)]
		countUp(own, int32(lo))
		gather(counts[:], &r.Counts, own)
		return own
	}
	for lo := 0; lo < base.Cells; lo += chunkSize {
		for _, n := range counts[:len(chunk(lo))] {
			total += int(n)
		}
	}
	wanted, stride := min(sampledPairs, max(total/32, 2048)), 1<<bits.Len(uint(size/sampledStretches))
	s := idSample{stretch: int32(max(1, min(stride, stride*wanted/max(total, 1))))}
	var picked []uint64
	var ids []int32
	first, mask := (int32(stride)-s.stretch)/2, int32(stride-1)
	for lo := 0; lo < base.Cells && len(picked) < 4*sampledPairs; lo += chunkSize {
		own := chunk(lo)
		gather(starts[:], &r.Sets.Starts, own)
		for i, end := len(own)-1, r.Sets.Starts.at(lo+len(own)); i >= 0; i, end = i-1, starts[i] {
			data, bare := r.slice(starts[i], end, int64(counts[i]))
			ids = r.appendSet(grow(mem, ids[:0], int(counts[i])), data, bare)
			for _, id := range ids {
				if uint32(id&mask-first) < uint32(s.stretch) {
					picked = append(picked, uint64(id)<<32|uint64(own[i]))
				}
			}
		}
	}
	free(mem, ids)
	slices.Sort(picked)
	sampled := make([]int32, len(picked))
	for i, pair := range picked {
		if sampled[i], s.ids = int32(pair), append(s.ids, int32(pair>>32)); i+1 == len(picked) || int32(picked[i+1]>>32)&^mask != s.ids[i]&^mask {
			s.ends = append(s.ends, i+1)
		}
	}
	s.sample = newSample(base, sampled, total)
	return s
}

// sets estimates how many ids a cuboid's sets would hold, how many of those one by one, and in how many blocks the rest.
func (s idSample) sets(dims DimSet) (all, sparse, blocks float64) {
	type tally struct{ lastID, ids int32 } // of one cell in one stretch; the id is plus one
	width, lo := float64(s.stretch)/blockIDs, 0
	enough := max(3, int32(packedFrom*width)) // two ids say too little of the density
	var ids, packedIDs, packedCells int32
	for _, hi := range s.ends {
		cells, n := s.project(dims, lo, hi)
		tallies := borrowZeros[tally](nil, int(n))
		for i, id := range s.ids[lo:hi] {
			t := &tallies[cells[i]]
			*t = tally{id + 1, t.ids + min(id+1-t.lastID, 1)}
		}
		for _, t := range tallies {
			isPacked := (enough - 1 - t.ids) >> 31 // -1 if so
			ids, packedIDs, packedCells = ids+t.ids, packedIDs+t.ids&isPacked, packedCells-isPacked
		}
		giveBack(nil, tallies)
		giveBack(nil, cells)
		lo = hi
	}
	return float64(ids) * s.scale, float64(ids-packedIDs) * s.scale, float64(packedCells) * width * s.scale
}
