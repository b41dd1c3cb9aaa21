package cubestore

import (
	"context"
	"math"
	"slices"
)

// partTuples are the combinations of some dimensions' values that occur in one part.
type partTuples struct {
	dir     *directory
	dims    DimSet
	len     int
	codes   [][]int32  // by dimension, then tuple
	numbers *numbering // of tuples by their codes; nil below two dimensions, where a code is its own number
	shown   []int32    // those that occur in cells that are not hidden
	// implied has each tuple's code in the large dimensions that a single one determines, as a name does its id.
	implied map[int][]int32
}

type tuplesKey struct {
	dims   DimSet
	hidden string
}

func (p *Part) allTuples(dims DimSet) (*partTuples, error) {
	return p.tuples.get(tuplesKey{dims: dims}, func() (*partTuples, error) { return p.dir.listTuples(dims) })
}

func (d *directory) listTuples(dims DimSet) (t *partTuples, err error) {
	t = &partTuples{dir: d, dims: dims, len: 1, codes: make([][]int32, len(d.Dimensions))}
	switch dims.count() {
	case 0:
		t.shown = []int32{0}
		return t, nil
	case 1:
		t.len = d.Dimensions[dims.first()].Values.Len
		t.shown = sequence(nil, t.len)
		t.codes[dims.first()], t.implied = t.shown, d.impliedCodes(dims.first())
		return t, nil
	}
	c := d.smallest(dims)
	keys := d.sortKeys(c, dims, sequence(nil, c.Cells))
	if t.numbers, err = number(context.Background(), nil, make([]int32, c.Cells), keys, MaxTuples); err != nil {
		return nil, err
	}
	t.len, t.shown = t.numbers.len(), sequence(nil, t.numbers.len())
	for _, dim := range dims.Dims() {
		t.codes[dim] = gathered(nil, &c.Codes[dim], t.numbers.firsts)
		if err := d.Dimensions[dim].Values.check(t.codes[dim]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (d *directory) impliedCodes(dim int) map[int][]int32 {
	implied := map[int][]int32{}
	// A span's cell has the partition code of its first day only.
	for _, dependent := range (d.Dimensions[dim].Determines &^ (1 << dim) &^ d.Schema.partitionSet()).Dims() {
		if d.Dimensions[dependent].Values.Len < minSparseTuples {
			continue
		}
		c, codes := d.smallest(1<<dim|1<<dependent), make([]int32, d.Dimensions[dim].Values.Len)
		for cell := range c.Cells {
			codes[c.Codes[dim].at(cell)] = int32(c.Codes[dependent].at(cell))
		}
		implied[dependent] = codes
	}
	return implied
}

// visibleTuples are kept by the part, because views come and go while the same values stay hidden.
func (m *member) visibleTuples(dims DimSet) (*partTuples, error) {
	all, err := m.allTuples(dims)
	if err != nil || m.visible == nil || dims == 0 {
		return all, err
	}
	return m.tuples.get(tuplesKey{dims, m.hidden}, func() (*partTuples, error) {
		c := m.dir.smallest(dims | m.visible.tuples.dims)
		cells, err := m.visibleCells(context.Background(), nil, c)
		if err != nil {
			return nil, err
		}
		numbers, seen := make([]int32, len(cells)), make([]bool, all.len)
		all.numbersOf(numbers, c, cells)
		for _, n := range numbers {
			seen[n] = true
		}
		t := *all
		t.shown = nil
		for n := range seen {
			if seen[n] {
				t.shown = append(t.shown, int32(n))
			}
		}
		return &t, nil
	})
}

// numbersOf sets dst to the tuple of each of the cuboid's cells.
func (t *partTuples) numbersOf(dst []int32, c *cuboid, cells []int32) {
	switch {
	case t.numbers != nil:
		t.numbers.find(dst, t.dir.sortKeys(c, t.dims, cells), 0)
	case t.dims == 0:
		clear(dst)
	default:
		gather(dst, &c.Codes[t.dims.first()], cells)
	}
}

// A partMapping is what a [Mapping] means for one part. It says nothing of hidden cells.
type partMapping struct {
	tuples *partTuples
	groups []int32  // by tuple; nil in a filter that lists them
	kept   tupleSet // those that go somewhere, unless that is all
	len    int
	sent   int // how many tuples go somewhere
	// Whether every tuple that is shown goes somewhere, and whether none does.
	total, empty bool

	// The dimensions that have one value within each group, and one among all the tuples that go somewhere.
	fixedAsKey, fixedAsFilter DimSet
	// allowed has, by dimension, the codes of the tuples that go somewhere. It is nil if that is every code.
	allowed []codeRanges
	codes   []int // how many those are
}

// codeRanges are the starts and ends of some ranges of codes, in ascending order.
type codeRanges []int32

// from returns the first codes that are in a range from a given one on, up to but not including end.
func (r codeRanges) from(code int64) (start, end int64) {
	switch at, _ := slices.BinarySearch(r, int32(min(code+1, math.MaxInt32))); {
	case at == len(r):
		return math.MaxInt32, math.MaxInt32
	case at%2 == 1:
		return code, int64(r[at])
	default:
		return int64(r[at]), int64(r[at+1])
	}
}

func (t *partTuples) newMapping() *partMapping {
	return &partMapping{tuples: t, allowed: make([]codeRanges, len(t.codes)), codes: make([]int, len(t.codes))}
}

// mapping keeps groups, which must be negative for the tuples that are not shown.
func (t *partTuples) mapping(groups []int32) *partMapping {
	m := t.newMapping()
	m.groups = groups
	for _, g := range groups {
		if g >= 0 {
			m.len, m.sent = max(m.len, int(g)+1), m.sent+1
		}
	}
	if m.total, m.empty = m.sent == len(t.shown), m.sent == 0; !m.total {
		m.kept.words = make([]uint64, len(groups)/64+1)
		for tuple, g := range groups {
			m.kept.words[tuple>>6] |= uint64(^uint32(g)>>31) << (tuple & 63)
		}
	}
	for _, dim := range t.dims.Dims() {
		m.study(dim)
	}
	return m
}

// study records what the mapping implies for one dimension.
func (m *partMapping) study(dim int) {
	used, codeOf := make([]uint64, m.tuples.dir.Dimensions[dim].Values.Len/64+1), make([]int32, m.len)
	fill(codeOf, -1)
	fixed := true
	for i, code := range m.tuples.codes[dim] {
		if g := m.groups[i]; g >= 0 {
			used[code>>6] |= 1 << (code & 63)
			fixed = fixed && (codeOf[g] < 0 || codeOf[g] == code)
			codeOf[g] = code
		}
	}
	if fixed {
		m.fixedAsKey |= 1 << dim
	}
	codes := make([]int32, 0, min(m.sent, 64*len(used)))
	for i, word := range used {
		codes = appendBits(codes, i, word)
	}
	m.allow(dim, codes)
}

// allow records the codes of a dimension that go somewhere, given in ascending order.
func (m *partMapping) allow(dim int, codes []int32) {
	if len(codes) <= 1 && m.tuples.dims.has(dim) {
		m.fixedAsFilter |= 1 << dim
	}
	if len(codes) == m.tuples.dir.Dimensions[dim].Values.Len {
		return
	}
	ranges := codeRanges{}
	for _, code := range codes {
		if last := len(ranges) - 1; last > 0 && ranges[last] == code {
			ranges[last]++
		} else {
			ranges = append(ranges, code, code+1)
		}
	}
	m.allowed[dim], m.codes[dim] = ranges, len(codes)
}

// groupsOf sets dst to the group of each of the cuboid's cells.
func (m *partMapping) groupsOf(dst []int32, c *cuboid, cells []int32) {
	dst = dst[:len(cells)]
	m.tuples.numbersOf(dst, c, cells)
	if m.groups != nil {
		translate(dst, m.groups)
		return
	}
	for i, tuple := range dst {
		dst[i] = m.groupOf(tuple)
	}
}

func (m *partMapping) groupOf(tuple int32) int32 {
	if m.groups == nil {
		return m.kept.holds(tuple) - 1
	}
	return m.groups[tuple]
}

// key returns what tells the groups of some cells apart. If each tuple has a group of its own, that is the tuple.
func (m *partMapping) key(c *cuboid, cells []int32) keyPart {
	if m.fixedAsKey.covers(m.tuples.dims) && m.tuples.len <= 2*m.len {
		return keyPart{m.tuples.len, func(dst []int32, lo int) { m.tuples.numbersOf(dst, c, cells[lo:lo+len(dst)]) }}
	}
	return keyPart{m.len, func(dst []int32, lo int) { m.groupsOf(dst, c, cells[lo:lo+len(dst)]) }}
}
