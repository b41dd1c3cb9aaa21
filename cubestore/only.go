package cubestore

import (
	"fmt"
	"slices"
)

// minSparseTuples is the fewest tuples of a part for which a short list of them is not turned into a group for each.
const minSparseTuples = 1024

// Only returns the filter that keeps the listed tuples. Its cost follows their number, and not that of all tuples.
func (t *Tuples) Only(members []int32) *Mapping {
	if at := slices.IndexFunc(members, func(tuple int32) bool { return uint32(tuple) >= uint32(t.len) }); at >= 0 {
		panic(fmt.Sprintf("cubestore: there is no tuple %d among %d", members[at], t.len))
	}
	if t.expansion != nil {
		return t.Map(keeping(t.len, members))
	}
	m := &Mapping{tuples: t, len: min(len(members), 1)}
	for _, member := range t.members {
		var own []int32
		for all, i := member.ownTuples(), 0; i < len(members); i++ {
			if tuple := members[i]; int(tuple) < len(all) && all[tuple] >= 0 {
				own = append(own, all[tuple])
			}
		}
		kept := member.only(sortIDs(own, make([]int32, len(own))))
		m.members, m.overlaps = append(m.members, kept), append(m.overlaps, func() *partMapping { return kept })
	}
	return m
}

// keeping returns the groups of a filter that keeps some of n tuples.
func keeping(n int, tuples []int32) []int32 {
	groups := make([]int32, n)
	fill(groups, -1)
	for _, tuple := range tuples {
		groups[tuple] = 0
	}
	return groups
}

// only returns the filter for some tuples that are shown, given in ascending order.
func (t *partTuples) only(tuples []int32) *partMapping {
	if t.len < minSparseTuples {
		return t.mapping(keeping(t.len, tuples))
	}
	return t.listed(tuples)
}

// listed is only, without a group for each tuple.
func (t *partTuples) listed(tuples []int32) *partMapping {
	m, n := t.newMapping(), len(tuples)
	m.kept, m.len, m.sent, m.total, m.empty = newTupleSet(tuples), min(n, 1), n, n == len(t.shown), n == 0
	for _, dim := range t.dims.Dims() {
		codes := tuples
		if t.dims.count() > 1 {
			codes = sortIDs(pick(nil, t.codes[dim], tuples), make([]int32, n))
		}
		if m.allow(dim, codes); len(codes) <= 1 {
			m.fixedAsKey |= 1 << dim
		}
	}
	if n <= t.len/minSkip { // the cells may be sorted by one of these instead
		for dim, codes := range t.implied {
			m.allow(dim, sortIDs(pick(nil, codes, tuples), make([]int32, n)))
		}
	}
	return m
}

// A tupleSet has a bit for each tuple from its least to its greatest.
type tupleSet struct {
	first int32
	words []uint64
}

func newTupleSet(ascending []int32) tupleSet {
	if len(ascending) == 0 {
		return tupleSet{}
	}
	s := tupleSet{ascending[0], make([]uint64, (ascending[len(ascending)-1]-ascending[0])/64+1)}
	for _, tuple := range ascending {
		s.words[(tuple-s.first)>>6] |= 1 << ((tuple - s.first) & 63)
	}
	return s
}

// holds returns 1 if the tuple is in the set, and otherwise 0.
func (s tupleSet) holds(tuple int32) int32 {
	if at := uint32(tuple - s.first); int(at>>6) < len(s.words) {
		return int32(s.words[at>>6] >> (at & 63) & 1)
	}
	return 0
}

// keep drops, in place, the cells whose tuples are not in the set.
func (s tupleSet) keep(cells, tuples []int32) []int32 {
	const vectorWords = 16
	tuples, done, kept := tuples[:len(cells)], 0, 0
	if n := vectorPart(len(cells), avx512); n > 0 && len(s.words) <= vectorWords {
		done, kept = n, keepAVX512(address(cells), address(tuples), n, address(s.words), len(s.words), s.first)
	}
	for i := done; i < len(cells); i++ {
		cells[kept] = cells[i]
		kept += int(s.holds(tuples[i]))
	}
	return cells[:kept]
}
