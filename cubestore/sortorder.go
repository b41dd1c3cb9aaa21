package cubestore

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	// seekCost is that of finding the end of a run of cells, where testing one cell costs 1.
	seekCost = 96
	// rangeShare is how much of a dimension a filter is taken to let through, unless that is one value.
	rangeShare = 1.0 / 3
	// triedLeaders is how many of the most frequent filters are each tried at the front of an order.
	triedLeaders = 8
)

// usualOrder has the partition dimension first, and then those with the fewest values, so that a filter on a later
// one has few runs to search. Rare ones go last.
func (d *directory) usualOrder(dims DimSet) []int {
	order := dims.Dims()
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(d.Dimensions[a].Values.Len, d.Dimensions[b].Values.Len) })
	common := slices.DeleteFunc(slices.Clone(order), d.Schema.Rare.has)
	return leading(order, append(d.Schema.partitionSet().Dims(), common...))
}

// leading moves those of first that the order has to its front.
func leading(order, first []int) []int {
	place := func(dim int) uint { return uint(slices.Index(first, dim)) } // the absent go last
	order = slices.Clone(order)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(place(a), place(b)) })
	return order
}

// chooseOrder returns the order of dims in which the filters seen pass over the most cells. It keeps the present
// one, if there is one, unless another is clearly better.
func (d *directory) chooseOrder(l Layout, dims DimSet, cells float64, seen []sighting, present []int) []int {
	obeying := func(order []int) []int { return leading(order, append(l.ShardBy.Dims(), l.OrderBy...)) }
	best := present
	if best == nil {
		best = obeying(d.sortOrder(dims))
	}
	seen = slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return s.Filtered&dims == 0 })
	var filtered [MaxDimensions]float64
	for _, s := range seen {
		for _, dim := range s.Filtered.Dims() {
			filtered[dim] -= s.Share * math.Log(d.letThrough(s.Need, dim)) / math.Log(float64(1+d.Dimensions[dim].Values.Len))
		}
	}
	byFilters := d.sortOrder(dims)
	slices.SortStableFunc(byFilters, func(a, b int) int { return cmp.Compare(filtered[b], filtered[a]) })
	cost := func(order []int) (sum float64) {
		for _, s := range seen {
			sum += s.Share * math.Sqrt(scanCost+totalCost*d.visited(s.Need, order, cells))
		}
		return sum
	}
	least := cost(best) / math.Sqrt(minSpeedup)
	for _, s := range seen[:min(len(seen), triedLeaders)] {
		for _, first := range []DimSet{0, s.Filtered, s.Filtered & s.Fixed} {
			order := obeying(leading(byFilters, d.sortOrder(first)))
			if c := cost(order); c < least {
				best, least = order, c
			}
		}
	}
	return best
}

// letThrough guesses how much of a dimension passes a need's filters.
func (d *directory) letThrough(n Need, dim int) float64 {
	one := 1 / float64(max(1, d.Dimensions[dim].Values.Len))
	switch {
	case !n.Filtered.has(dim):
		return 1
	case n.Fixed.has(dim):
		return one
	default:
		return max(one, rangeShare)
	}
}

// visited estimates how many cells a need's filters must test, when they are sorted in an order.
func (d *directory) visited(n Need, order []int, cells float64) float64 {
	tested, _ := d.tested(order, cells, func(dim int) opening { return opening{d.letThrough(n, dim), float64(n.Filtered >> dim & 1)} })
	return tested
}

// orderedKeys returns the codes of some of a cuboid's cells, in the given order of dimensions.
func (d *directory) orderedKeys(c *cuboid, order []int, cells []int32) (parts []keyPart) {
	for _, dim := range order {
		parts = append(parts, d.sortKeys(c, 1<<dim, cells)...)
	}
	return parts
}

// sortOrders returns the order of each taken cuboid's cells, which suits the filters of the queries that it serves.
func (p *planner) sortOrders(l Layout, present map[DimSet]*cuboid) map[DimSet][]int {
	served := map[DimSet][]sighting{}
	for _, o := range p.taken {
		if o.tier == 0 {
			served[o.dims] = nil
		}
	}
	for _, s := range p.seen {
		best, _ := cheapest(p.taken, new(p.demandOf(s.Need, p.split, 0)), nil)
		served[best.dims] = append(served[best.dims], s)
	}
	orders := map[DimSet][]int{}
	for _, dims := range slices.Sorted(maps.Keys(served)) {
		var now []int
		if c := present[dims]; c != nil && p.Plan.sortsAs(l) {
			now = c.Order
		}
		orders[dims] = p.chooseOrder(l, dims, p.cells[dims], served[dims], now)
	}
	return orders
}
