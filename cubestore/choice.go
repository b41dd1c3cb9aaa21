package cubestore

import "slices"

const (
	// testCost is that of testing one cell against the filters, and totalCost that of adding it to its row.
	testCost, totalCost = 0.5, 5
	// minChoiceCost is the least that a scan must cost for another cuboid to be worth looking for.
	minChoiceCost = 8192
)

// A sieve is what some mappings let through of each dimension.
type sieve struct {
	dir      *directory
	mappings []*partMapping
}

// An opening is how many of a dimension's values get through, out of 1, and in how many ranges of codes.
type opening struct{ share, ranges float64 }

func (s sieve) opening(dim int) opening {
	values := s.dir.Dimensions[dim].Values.Len
	least, ranges := values, 0
	for _, m := range s.mappings {
		if m.allowed[dim] != nil && m.codes[dim] < least {
			least, ranges = m.codes[dim], len(m.allowed[dim])/2
		}
	}
	return opening{float64(least) / float64(max(values, 1)), float64(ranges)}
}

// cheapest returns the cuboid with dims in which the scan is quickest, given the quickest to read in full and what
// each costs to read in full, or a negative number if it will not do. A larger one wins if its order lets the
// mappings pass over most of its cells.
func (s sieve) cheapest(dims DimSet, best *cuboid, fullCost func(*cuboid) int64) *cuboid {
	if testCost*float64(best.Cells) < minChoiceCost || !slices.ContainsFunc(s.mappings, func(m *partMapping) bool { return !m.total }) {
		return best
	}
	var openings [MaxDimensions]opening
	kept := 1.0
	for dim := range s.dir.Dimensions {
		openings[dim] = s.opening(dim)
		kept *= openings[dim].share
	}
	cost := func(c *cuboid) float64 {
		tested, _ := s.dir.tested(c.Order, float64(c.Cells), func(dim int) opening { return openings[dim] })
		return kept*float64(fullCost(c)) + testCost*tested
	}
	least := cost(best)
	for _, c := range s.dir.Cuboids {
		if c.Dims.covers(dims) && fullCost(c) >= 0 {
			if own := cost(c); own < least {
				best, least = c, own
			}
		}
	}
	return best
}

// tested estimates how many of some cells, sorted in an order, must be tested by filters if so many of the order's
// first dimensions are searched instead. A search counts as some cells.
func (d *directory) tested(order []int, cells float64, open func(dim int) opening) (least float64, depth int) {
	least, runs, searches := cells, 1.0, 0.0
	for i, dim := range order {
		if cells < minSkip*runs || seekCost*searches >= least {
			break
		}
		o := open(dim)
		cells, searches = cells*o.share, searches+runs*2*o.ranges // for the ends of each range
		if own := cells + seekCost*searches; own < least {
			least, depth = own, i+1
		}
		runs *= max(1, o.share*float64(d.Dimensions[dim].Values.Len))
		searches += runs // for the end of each value, to go further
	}
	return least, depth
}

// forTotals returns the best cuboid for anything but ids.
func (s sieve) forTotals(dims DimSet) *cuboid {
	return s.cheapest(dims, s.dir.smallest(dims), func(c *cuboid) int64 { return totalCost * int64(c.Cells) })
}

// forSets returns the best cuboid for uniting a space's sets.
func (s sieve) forSets(space int, dims DimSet) *cuboid {
	return s.cheapest(dims, s.dir.Cuboids.cheapestSets(space, dims), func(c *cuboid) int64 { return c.unionCost(space) })
}

// forCounts returns the best cuboid for counting ids in groups that each have one value of the fixed dimensions,
// and whether its cells' counts can simply be added.
func (s sieve) forCounts(space int, dims, fixed DimSet) (best *cuboid, disjoint bool) {
	separate := s.dir.separate(space, fixed)
	adds := func(c *cuboid) bool { return separate.covers(c.Dims) && !c.Spaces[space].Uncounted }
	best, _ = s.dir.cheapestToCount(space, dims, fixed)
	best = s.cheapest(dims, best, func(c *cuboid) int64 {
		if adds(c) {
			return totalCost * int64(c.Cells)
		}
		return c.unionCost(space)
	})
	return best, adds(best)
}

// unionCost is negative if the cuboid has no sets of the space.
func (c *cuboid) unionCost(space int) int64 {
	if sets := c.Spaces[space].Sets; sets != nil {
		return sets.Cost
	}
	return -1
}
