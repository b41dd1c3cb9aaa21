package cubestore

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

func (d *directory) validate() error {
	if d.Schema.flaw() != nil || d.Schema.Dimensions != len(d.Dimensions) || len(d.Schema.Measures) != len(d.Measures) {
		return errors.New("the schema is malformed")
	}
	if slices.Contains(d.Cuboids, nil) || slices.Contains(d.spanCuboids(), nil) {
		return errors.New("a cuboid is missing")
	}
	all := allDims(len(d.Dimensions))
	if !slices.Equal(slices.Sorted(slices.Values(d.Order)), all.Dims()) {
		return errors.New("the sort order is not of the dimensions")
	}
	if len(d.Lanes) == 0 || slices.Max(d.Lanes) > mergeAddFloat {
		return errors.New("the lanes are malformed")
	}
	for i, spec := range d.Schema.Measures {
		if m := &d.Measures[i]; m.Op != spec.Op || m.Type != d.Schema.Fields[spec.Field] || !d.validMeasure(m) {
			return fmt.Errorf("measure %d is malformed", i)
		}
	}
	for i, c := range d.Cuboids {
		if len(c.Lanes) != len(d.Lanes) || !d.validCuboid(c) {
			return fmt.Errorf("cuboid %d is malformed", i)
		}
	}
	if !slices.ContainsFunc(d.Cuboids, func(c *cuboid) bool { return c.Dims == all }) {
		return errors.New("no cuboid has every dimension")
	}
	for i := range d.Dimensions {
		if dim := &d.Dimensions[i]; !dim.Stored.valid(d.base().Cells) || !all.covers(dim.Determines) {
			return fmt.Errorf("dimension %d is malformed", i)
		}
	}
	for i, space := range d.Spaces {
		if d.Cuboids.cheapestSets(i, all) == nil || space.Size < 0 || space.Size > math.MaxInt32 {
			return fmt.Errorf("id space %d is malformed", i)
		}
	}
	if slices.ContainsFunc(d.Tiers, func(t tier) bool { return !d.validTier(t) }) {
		return errors.New("the spans are malformed")
	}
	return nil
}

func (d *directory) validTier(t tier) bool {
	partition := d.Schema.Partition
	if partition < 0 || len(t.Starts) == 0 || t.Starts[0] != 0 {
		return false
	}
	for i := range t.Starts {
		if lo, hi := t.span(i, d.Dimensions[partition].Stored.codes()); lo >= hi {
			return false
		}
	}
	return !slices.ContainsFunc(t.Cuboids, func(c *cuboid) bool { return !c.Dims.has(partition) || !d.validCuboid(c) })
}

func (d *directory) validMeasure(m *measure) bool {
	missing := func(lane int) bool { return lane < 0 || lane >= len(d.Lanes) }
	if missing(m.Nulls) || slices.ContainsFunc(m.Lanes, missing) || !m.Values.valid() {
		return false
	}
	switch m.Op {
	case Count:
		return true
	case Sum:
		return len(m.Lanes) >= len(sumRules(m.Type)) && len(m.Lanes) <= firstLimbLane+maxLimbs
	case Min, Max:
		return len(m.Lanes) == 1
	default:
		return m.Space >= 0 && m.Space < len(d.Spaces)
	}
}

func (d *directory) validCuboid(c *cuboid) bool {
	if !allDims(len(d.Dimensions)).covers(c.Dims) || len(c.Codes) != len(d.Dimensions) || len(c.Spaces) != len(d.Spaces) {
		return false
	}
	if !slices.Equal(slices.Sorted(slices.Values(c.Order)), c.Dims.Dims()) || c.Sharded && c.Dims == 0 {
		return false
	}
	// Cells differ in their codes, so there are at most as many as the codes can tell apart.
	codeBits := 0
	for _, codes := range c.Codes {
		codeBits += int(codes.Bits)
	}
	if c.Cells < 0 || c.Cells > math.MaxInt32 || c.Cells > 1<<min(codeBits, 31) {
		return false
	}
	for _, col := range slices.Concat(c.Codes, c.Lanes) {
		if !col.valid(c.Cells) {
			return false
		}
	}
	for _, ids := range c.Spaces {
		if !ids.Counts.valid(c.Cells) || ids.Sets != nil && (ids.Uncounted || !ids.Sets.Starts.valid(c.Cells+1)) {
			return false
		}
	}
	return true
}

func (c *column) valid(n int) bool {
	return c.Bits == 0 || (c.Bits <= 56 || c.Bits == 64) && len(c.Data.bytes) == packedSize(n, int(c.Bits))
}

func (l *valueList) valid() bool {
	if l.Len < 0 || l.Len > len(l.Data.bytes)/4 || !l.Starts.valid(l.Len+1) || l.Starts.at(0) != 0 {
		return false
	}
	for i := range l.Len {
		if l.Starts.at(i+1) < l.Starts.at(i)+4 || l.Starts.at(i+1) > int64(len(l.Data.bytes)) {
			return false
		}
	}
	return true
}
