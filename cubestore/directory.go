package cubestore

import "slices"

// A directory is the whole of a part.
type directory struct {
	Schema     Schema      `json:"schema"`
	Dictionary mark        `json:"dictionary"` // a state that has all of its ids
	Rows       int64       `json:"rows"`
	InputBytes int64       `json:"inputBytes"`
	Meta       blob        `json:"meta"`
	Dimensions []dimension `json:"dimensions"`
	Order      []int       `json:"order"` // the usual one of the dimensions
	Lanes      []mergeRule `json:"lanes"`
	Spaces     []idSpace   `json:"spaces"`
	Measures   []measure   `json:"measures"`
	Cuboids    cuboids     `json:"cuboids"`         // fewest cells first
	Tiers      []tier      `json:"tiers,omitempty"` // of spans, the finest first
	Plan       planRecord  `json:"plan"`
}

type dimension struct {
	Values     valueList    `json:"-"`          // by code
	Stored     storedValues `json:"values"`     // the same; a delta has none
	Determines DimSet       `json:"determines"` // dimensions that have one value for each of this one's
}

// An idSpace stands for the distinct values of a field, numbered from 0.
type idSpace struct {
	Field int `json:"field"`
	// Private ids are the part's own, and not the dictionary's.
	Private bool `json:"private,omitzero"`
	Size    int  `json:"size"` // ids are less than this
	// Additive are the dimensions in which each id has one value within the part. Cells that differ in one share no id.
	Additive DimSet `json:"additive"`
	// PerSegment are the further dimensions in which each id has one value for each partition value.
	PerSegment DimSet `json:"perSegment,omitzero"`
}

type measure struct {
	Op       Op        `json:"op"`
	Type     Type      `json:"type"`
	Nulls    int       `json:"nulls,omitzero"`    // the lane that counts the field's NULLs
	Lanes    []int     `json:"lanes,omitzero"`    // Sum, Min and Max
	Exponent int       `json:"exponent,omitzero"` // of an exact sum's first limb
	Values   valueList `json:"values,omitzero"`   // Min and Max of a type that is not scalar, the best last
	Space    int       `json:"space,omitzero"`    // Distinct

	unranked *unranked // in place of Values and Lanes, in a delta
}

// unranked has all the values of each base cell. Which is the best is left to the scan.
type unranked struct {
	lists
	values func() *valueList
}

// A cuboid has a cell for each combination of its dimensions' values that occurs.
type cuboid struct {
	Dims  DimSet `json:"dims"`
	Cells int    `json:"cells"`
	Order []int  `json:"order"` // the dimensions by whose codes the cells are sorted
	// Sharded says that a scan keeps equal values of the first of those in one shard.
	Sharded bool      `json:"sharded,omitzero"`
	Codes   []column  `json:"codes"` // by dimension; empty for those not in Dims
	Lanes   []column  `json:"lanes"`
	Spaces  []cellIDs `json:"spaces"`

	info CuboidInfo // once it is in a Part
}

type cuboids []*cuboid

// cellIDs may say how many ids of a space each cell has, and then perhaps which.
type cellIDs struct {
	Uncounted bool    `json:"uncounted,omitzero"`
	Counts    column  `json:"counts,omitzero"`
	Sets      *idSets `json:"sets,omitzero"`
}

func (c *cuboid) blobs() (all []*blob) {
	for i := range c.Codes {
		all = append(all, &c.Codes[i].Data)
	}
	for i := range c.Lanes {
		all = append(all, &c.Lanes[i].Data)
	}
	for i := range c.Spaces {
		all = append(all, &c.Spaces[i].Counts.Data)
		if sets := c.Spaces[i].Sets; sets != nil {
			all = append(all, &sets.Starts.Data, &sets.Data)
		}
	}
	return all
}

func (c *cuboid) size() (n int64) {
	for _, b := range c.blobs() {
		n += int64(len(b.bytes))
	}
	return n
}

// valueBlobs returns the blobs that belong to no cuboid or dimension.
func (d *directory) valueBlobs() []*blob {
	all := []*blob{&d.Meta}
	for i := range d.Measures {
		all = append(all, &d.Measures[i].Values.Starts.Data, &d.Measures[i].Values.Data)
	}
	return all
}

func (d *directory) magic() string { return partMagic }

func (d *directory) blobs() []*blob {
	all := d.valueBlobs()
	for i := range d.Dimensions {
		all = append(all, &d.Dimensions[i].Stored.Numbers.Data, &d.Dimensions[i].Stored.Data)
	}
	for _, c := range slices.Concat(d.Cuboids, d.spanCuboids()) {
		if c != nil {
			all = append(all, c.blobs()...)
		}
	}
	return all
}

// closure adds the dimensions that dims determine. Those split no cell.
func (d *directory) closure(dims DimSet) DimSet {
	closed := dims
	for i := range d.Dimensions {
		if dims.has(i) {
			closed |= d.Dimensions[i].Determines
		} else if d.Dimensions[i].Values.Len <= 1 {
			closed |= 1 << i
		}
	}
	return closed
}

// independent leaves out the dimensions that others of dims determine.
func (d *directory) independent(dims DimSet) DimSet {
	for rest := dims; rest != 0; rest &= rest - 1 {
		// Of two that determine each other, the first stands for both.
		if dim := rest.first(); dims.has(dim) {
			dims &^= d.Dimensions[dim].Determines &^ (1 << dim)
		}
	}
	return dims
}

// separate returns the dimensions along which counts add up, in groups that each have one value of the fixed ones.
func (d *directory) separate(space int, fixed DimSet) DimSet {
	dims := d.closure(fixed) | d.Spaces[space].Additive
	if dims&d.Schema.partitionSet() != 0 {
		dims |= d.Spaces[space].PerSegment
	}
	return dims
}

// sortOrder lists dims in the usual order.
func (d *directory) sortOrder(dims DimSet) []int {
	return slices.DeleteFunc(slices.Clone(d.Order), func(dim int) bool { return !dims.has(dim) })
}

// base returns the cuboid of all dimensions.
func (d *directory) base() *cuboid { return d.smallest(allDims(len(d.Dimensions))) }

// smallest returns the cuboid with the fewest cells that has dims.
func (d *directory) smallest(dims DimSet) *cuboid {
	return d.Cuboids[slices.IndexFunc(d.Cuboids, func(c *cuboid) bool { return c.Dims.covers(dims) })]
}

// cheapestToCount returns the best cuboid that has dims for counting distinct ids, in groups that each have
// one value of the fixed dimensions. It reports whether the cells' counts can simply be added.
func (d *directory) cheapestToCount(space int, dims, fixed DimSet) (best *cuboid, disjoint bool) {
	separate := d.separate(space, fixed)
	best = d.Cuboids.cheapestSets(space, dims)
	for _, c := range d.Cuboids {
		if c.Dims.covers(dims) && separate.covers(c.Dims) && !c.Spaces[space].Uncounted {
			return c, true
		}
		if int64(c.Cells)*totalCost > 4*best.Spaces[space].Sets.Cost {
			break // even adding would be slower
		}
	}
	return best, false
}

// cheapestSets returns the cuboid that has dims and whose id sets are the quickest to unite.
func (all cuboids) cheapestSets(space int, dims DimSet) (best *cuboid) {
	for _, c := range all {
		if !c.Dims.covers(dims) {
			continue
		}
		if sets := c.Spaces[space].Sets; sets != nil && (best == nil || sets.Cost < best.Spaces[space].Sets.Cost) {
			best = c
		}
	}
	return best
}
