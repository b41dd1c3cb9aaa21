package cubestore

import (
	"math"
	"slices"
)

// noSpace stands in place of an id space for a cuboid's totals: its codes and lanes.
const noSpace = -1

// A product is one thing that a cuboid can hold: its totals, which all have, or the counts of an id space, with or
// without the sets.
type product struct {
	dims  DimSet
	space int
	sets  bool
	tier  int // of the spans whose sets it is, counting from 1; or 0
}

func totalsOf(dims DimSet) product { return product{dims: dims, space: noSpace} }

// holds reports whether the cuboid has a product of its dimensions.
func (c *cuboid) holds(p product) bool {
	return p.space == noSpace || c.Spaces[p.space].Sets != nil || !p.sets && !c.Spaces[p.space].Uncounted
}

// required returns the products that are kept whatever the budget. A declared cuboid is stored with the dimensions
// that it determines, so those that differ only by dependents are one.
func (d *directory) required() (all []product) {
	base, core := allDims(len(d.Dimensions)), d.core()
	stored := []DimSet{base, core}
	for _, dims := range d.Schema.Cuboids {
		stored = append(stored, d.closure(dims))
	}
	slices.Sort(stored)
	for _, dims := range slices.Compact(stored) {
		all = append(all, totalsOf(dims))
		for space := range d.Spaces {
			all = append(all, product{dims, space, dims == base || dims == core, 0})
		}
	}
	return all
}

// core returns the dimensions that most queries keep to.
func (d *directory) core() DimSet { return d.closure(allDims(len(d.Dimensions)) &^ d.Schema.Rare) }

// byCuboid leaves out spans.
func byCuboid(products []product) map[DimSet][]product {
	all := map[DimSet][]product{}
	for _, p := range products {
		if p.tier == 0 {
			all[p.dims] = append(all[p.dims], p)
		}
	}
	return all
}

// only returns copies of the cuboids that hold just the given products.
func (all cuboids) only(products []product) (kept cuboids) {
	wanted := byCuboid(products)
	for _, c := range all {
		if wanted[c.Dims] == nil {
			continue
		}
		own := *c
		own.Spaces = slices.Repeat([]cellIDs{{Uncounted: true}}, len(c.Spaces))
		for _, p := range wanted[c.Dims] {
			if p.space != noSpace {
				ids := &own.Spaces[p.space]
				if ids.Counts, ids.Uncounted = c.Spaces[p.space].Counts, false; p.sets {
					ids.Sets = c.Spaces[p.space].Sets
				}
			}
		}
		kept = append(kept, &own)
	}
	return kept
}

// An option is a product with its figures, which are exact if it is built already.
type option struct {
	product
	built  bool
	anyway bool // it would be built as a scaffold, so keeping it takes no work
	cells  float64
	bytes  float64 // not counting the totals, unless that is what it is
	// Of sets: the cost of uniting them all, and of writing them.
	cost, writing float64
}

// options describes what the cuboids hold.
func (all cuboids) options() (options []option) {
	for _, c := range all {
		o := option{product: totalsOf(c.Dims), built: true, cells: float64(c.Cells)}
		own := c.size() + c.entrySize()
		for space, ids := range c.Spaces {
			if ids.Uncounted {
				continue
			}
			counts := o
			counts.space, counts.bytes = space, float64(len(ids.Counts.Data.bytes))
			options, own = append(options, counts), own-int64(counts.bytes)
			if ids.Sets != nil {
				size := len(ids.Sets.Starts.Data.bytes) + len(ids.Sets.Data.bytes)
				counts.sets, counts.bytes, counts.cost = true, counts.bytes+float64(size), float64(ids.Sets.Cost)
				options, own = append(options, counts), own-int64(size)
			}
		}
		o.bytes = float64(own)
		options = append(options, o)
	}
	return options
}

// options describes what the cuboids and the tiers hold.
func (d *directory) options() []option {
	options := d.Cuboids.options()
	for i, t := range d.Tiers {
		for _, c := range t.Cuboids {
			for space, ids := range c.Spaces {
				if ids.Sets != nil {
					bytes := float64(c.size() + c.entrySize())
					options = append(options, option{product: product{c.Dims, space, true, i + 1}, built: true, cells: float64(c.Cells), bytes: bytes, cost: float64(ids.Sets.Cost)})
				}
			}
		}
	}
	return options
}

// entryBytes is about what a column takes in a file's directory.
const entryBytes = 56

func (c *cuboid) entrySize() int64 {
	return entryBytes * int64(1+c.Dims.count()+len(c.Lanes)+len(c.Spaces))
}

// costOf returns the cost of meeting a demand from the option, which is infinite if it cannot.
func (o *option) costOf(want *demand) float64 {
	switch {
	case o.space != want.space || !o.dims.covers(want.dims) || o.tier > 0 && want.tiers>>o.tier&1 == 0:
	case o.space == noSpace || want.addsUp && want.separate.covers(o.dims):
		return (1 - want.skipped) * totalCost * o.cells
	case o.sets:
		return (1 - want.skipped) * o.cost
	}
	return math.Inf(1)
}

// cheapest returns the best of the options for a demand, and its cost. It passes over one product.
func cheapest(options []option, want *demand, but *product) (best *option, cost float64) {
	cost = math.Inf(1)
	for i := range options {
		if !options[i].dims.covers(want.dims) {
			continue
		}
		if c := options[i].costOf(want); c < cost && (but == nil || options[i].product != *but) {
			best, cost = &options[i], c
		}
	}
	return best, cost
}
