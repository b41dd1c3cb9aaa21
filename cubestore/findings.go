package cubestore

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Findings are what the data has shown.
type Findings struct {
	Dimensions []DimensionFindings
	Distinct   []DistinctFindings // one for each Distinct measure
	// Order sorts the cells of the largest part's base cuboid.
	Order []int
}

// DimensionFindings describe one dimension.
type DimensionFindings struct {
	Values   int      // NULL and hidden ones included
	Encoding Encoding // in the largest part
	// Determines are the other dimensions that have one value for each of this one's.
	Determines DimSet
}

// DistinctFindings say in which dimensions each id of a measure has one value: in the whole view, and within each
// value of the partition dimension. The second includes the first.
type DistinctFindings struct {
	Measure                      int
	Additive, AdditivePerSegment DimSet
}

// Findings proves what holds across all of a view's slices, of those things that hold within each part. With more
// than one part, that reads id sets. The view must have no delta.
func (v *View) Findings(ctx context.Context) (f Findings, err error) {
	if v.delta != nil {
		return f, errors.New("cubestore: a view with a delta has no findings")
	}
	err = guard(func() error { return v.find(ctx, &f) })
	return f, err
}

func (v *View) find(ctx context.Context, f *Findings) (err error) {
	f.Dimensions = make([]DimensionFindings, v.schema.Dimensions)
	if len(v.members) > 0 {
		largest := slices.MaxFunc(v.members, func(a, b member) int { return cmp.Compare(a.dir.Rows, b.dir.Rows) }).dir
		f.Order = slices.Clone(largest.base().Order)
		for dim := range f.Dimensions {
			found := &f.Dimensions[dim]
			found.Values, found.Encoding = v.dimensions[dim]().values.Len, largest.Dimensions[dim].Stored.Encoding
			if found.Determines, err = v.determines(ctx, dim); err != nil {
				return err
			}
		}
	}
	for i, m := range v.schema.Measures {
		if m.Op == Distinct {
			f.Distinct = append(f.Distinct, DistinctFindings{Measure: i})
		}
	}
	return parallel(ctx, workers(), len(f.Distinct), func(_, i int) (err error) {
		f.Distinct[i], err = v.additive(ctx, f.Distinct[i].Measure)
		return err
	})
}

func (v *View) determines(ctx context.Context, dim int) (DimSet, error) {
	dims := v.dims
	for _, m := range v.members {
		dims &= m.dir.Dimensions[dim].Determines
	}
	var key [1]int32
	return v.proveAcross(ctx, dims, v.dimensions[dim]().values.Len, func(i int, dims DimSet) (*cuboid, func(int32) []int32) {
		c := v.members[i].dir.smallest(dims | 1<<dim)
		return c, func(cell int32) []int32 {
			key[0] = int32(c.Codes[dim].at(int(cell)))
			v.dimensions[dim]().adopt(i, key[:])
			return key[:]
		}
	})
}

func (v *View) additive(ctx context.Context, measure int) (f DistinctFindings, err error) {
	f = DistinctFindings{measure, v.dims, v.dims}
	partition, limit := v.schema.partitionSet(), 0
	for _, m := range v.members {
		space := m.dir.Spaces[m.dir.Measures[measure].Space]
		f.Additive, f.AdditivePerSegment = f.Additive&space.Additive, f.AdditivePerSegment&(space.Additive|space.PerSegment|partition)
		limit = max(limit, space.Size)
	}
	if len(v.members) > 1 && !v.schema.splittable(v.schema.Measures[measure]) {
		f.Additive = 0 // the parts' ids cannot be compared
	}
	var ids []int32
	f.Additive, err = v.proveAcross(ctx, f.Additive, limit, func(i int, dims DimSet) (*cuboid, func(int32) []int32) {
		d := v.members[i].dir
		space := d.Measures[measure].Space
		c := d.Cuboids.cheapestSets(space, dims)
		sets := d.setReader(c, space)
		return c, func(cell int32) []int32 {
			ids = sets.appendIDs(ids[:0], cell)
			return ids
		}
	})
	if err != nil || len(v.members) <= 1 {
		return f, err
	}
	// What holds in each part's segments holds in the view's, unless two parts share one.
	segments, err := v.Tuples(partition)
	if err == nil && segments.Identity().overlaps != nil {
		f.AdditivePerSegment = f.Additive | partition
	}
	return f, err
}

// A keyFinder returns a member's cuboid with some dimensions, and the keys of its cells.
type keyFinder func(member int, dims DimSet) (*cuboid, func(cell int32) []int32)

// proveAcross returns those of dims in which each key has one value in all members, given that it has within each.
// Keys are less than limit.
func (v *View) proveAcross(ctx context.Context, dims DimSet, limit int, keysIn keyFinder) (DimSet, error) {
	if len(v.members) <= 1 || dims == 0 {
		return dims, nil
	}
	// Hidden rows seldom break a proof, and the cuboids that can leave them out are much larger.
	unhidden := slices.Clone(v.members)
	for i := range unhidden {
		unhidden[i].visible = nil
	}
	hides := slices.ContainsFunc(v.members, func(m member) bool { return m.visible != nil })
	values := make([]int32, limit)
	for _, dim := range dims.Dims() {
		holds, err := v.prove(ctx, unhidden, dim, values, keysIn)
		if err == nil && !holds && hides {
			holds, err = v.prove(ctx, v.members, dim, values, keysIn)
		}
		if err != nil {
			return 0, err
		}
		if !holds {
			dims &^= 1 << dim
		}
	}
	return dims, nil
}

func (v *View) prove(ctx context.Context, members []member, dim int, values []int32, keysIn keyFinder) (bool, error) {
	clear(values)
	p := proof{values: values}
	for i := 0; i < len(members) && p.conflicts == 0; i++ {
		m, needed := &members[i], DimSet(1)<<dim
		if m.visible != nil {
			needed |= v.schema.partitionSet()
		}
		c, keysOf := keysIn(i, needed)
		cells, err := m.visibleCells(ctx, nil, c)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		codes := gathered(nil, &c.Codes[dim], cells)
		v.dimensions[dim]().adopt(i, codes)
		for at := 0; at < len(cells) && p.conflicts == 0; at++ {
			p.see(keysOf(cells[at]), codes[at])
		}
	}
	return p.conflicts == 0, nil
}
