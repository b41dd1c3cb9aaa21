package cubestore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
)

// minSkip is the fewest cells that are worth searching instead of testing one by one.
const minSkip = 64

// A selection finds the cells of a cuboid that some mappings let through. The sort order passes over some, and the
// rest are tested.
type selection struct {
	*cuboid
	levels []skipLevel // of the order, for as long as searching pays
	exact  int         // how many of those have been searched everywhere
	ranges []cellRange
	len    int // of the ranges together
	tests  []*partMapping
}

type skipLevel struct {
	codes   *column
	allowed []codeRanges // of each mapping that restricts the dimension
}

// A cellRange begins at a cell, and at a place among those of all the ranges. It ends where the next begins there.
type cellRange struct{ cell, at int32 }

// selectCells returns the cells that every mapping sends somewhere. The caller may give them back.
func (d *directory) selectCells(ctx context.Context, mem *arena, c *cuboid, mappings []*partMapping) ([]int32, error) {
	const share = 4 * shardSize // of the cells, for one task
	s := d.skip(c, mappings)
	cells := borrow[int32](mem, s.len)
	if s.len <= share {
		return cells[:s.sift(cells, 0)], ctx.Err()
	}
	kept := make([]int, (s.len+share-1)/share) // by task, at whose start they are left
	err := parallel(ctx, workers(), len(kept), func(_, i int) error {
		kept[i] = s.sift(cells[i*share:min(s.len, (i+1)*share)], i*share)
		return nil
	})
	n := 0
	for i, own := range kept {
		if n < i*share {
			copy(cells[n:], cells[i*share:][:own])
		}
		n += own
	}
	return cells[:n], err
}

// skip finds the cells that the sort order does not rule out, and what is left to test of them.
func (d *directory) skip(c *cuboid, mappings []*partMapping) selection {
	s := selection{cuboid: c, tests: slices.DeleteFunc(slices.Clone(mappings), func(m *partMapping) bool { return m.total })}
	_, depth := d.tested(c.Order, float64(c.Cells), sieve{d, s.tests}.opening)
	for _, dim := range c.Order[:depth] {
		level := skipLevel{codes: &c.Codes[dim]}
		for _, m := range s.tests {
			if m.allowed[dim] != nil {
				level.allowed = append(level.allowed, m.allowed[dim])
			}
		}
		s.levels = append(s.levels, level)
	}
	s.exact = depth
	s.walk(0, 0, c.Cells)
	s.tests = slices.DeleteFunc(s.tests, func(m *partMapping) bool {
		return m.tuples.dims.count() == 1 && slices.Contains(c.Order[:s.exact], m.tuples.dims.first())
	})
	slices.SortFunc(s.tests, func(a, b *partMapping) int { return cmp.Compare(a.sent*b.tuples.len, b.sent*a.tuples.len) })
	return s
}

// walk visits cells lo to hi-1, which agree on the dimensions above depth.
func (s *selection) walk(depth, lo, hi int) {
	if depth == len(s.levels) || hi-lo < minSkip {
		if last := len(s.ranges) - 1; last < 0 || int(s.ranges[last].cell)+s.len-int(s.ranges[last].at) != lo {
			s.ranges = append(s.ranges, cellRange{int32(lo), int32(s.len)})
		}
		s.len, s.exact = s.len+hi-lo, min(s.exact, depth)
		return
	}
	for level := &s.levels[depth]; lo < hi; {
		code := level.codes.at(lo)
		wanted, limit := code, int64(math.MaxInt32)
		for _, ranges := range level.allowed {
			start, end := ranges.from(wanted)
			wanted, limit = start, min(limit, end)
		}
		next := max(wanted, code+1)
		if wanted == code && depth == len(s.levels)-1 {
			next = limit
		}
		end := level.codes.seek(lo+1, hi, next)
		if wanted == code {
			s.walk(depth+1, lo, end)
		}
		lo = end
	}
}

// sift tests as many of the ranges' cells as dst has room for, from a place among them on. It puts those that pass
// at the start of dst, and returns how many they are.
func (s *selection) sift(dst []int32, from int) (kept int) {
	tuples := borrow[int32](nil, chunkSize)
	defer giveBack(nil, tuples)
	next := sort.Search(len(s.ranges), func(i int) bool { return int(s.ranges[i].at) > from })
	for end := from + len(dst); from < end; {
		cells := dst[kept:][:min(chunkSize, end-from)]
		for rest := cells; len(rest) > 0; {
			r, n := s.ranges[next-1], len(rest)
			if next < len(s.ranges) && int(s.ranges[next].at)-from <= n {
				n, next = int(s.ranges[next].at)-from, next+1
			}
			countUp(rest[:n], r.cell+int32(from)-r.at)
			rest, from = rest[n:], from+n
		}
		for _, m := range s.tests {
			m.tuples.numbersOf(tuples[:len(cells)], s.cuboid, cells)
			cells = m.kept.keep(cells, tuples)
		}
		kept += len(cells)
	}
	return kept
}
