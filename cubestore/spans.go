package cubestore

import (
	"context"
	"math"
	"slices"
	"time"
)

// maxSpanned is the most partition values that a part with spans has. Far more than that are not days or hours.
const maxSpanned = 1 << 16

// A tier divides the partition values ("days") into spans of consecutive ones, such as weeks, and holds id sets for
// those. A span goes by the code of its first day, so that a mapping that treats all of it alike applies to its cells
// as it does to a day's.
type tier struct {
	Starts []int32 `json:"starts"` // of each span
	// Cuboids have starts for partition codes, no lanes, and the ids of one space each.
	Cuboids cuboids `json:"cuboids"`
}

// span returns the codes of one, in a part that has so many days.
func (t *tier) span(i, days int) (lo, hi int) {
	if i+1 < len(t.Starts) {
		days = int(t.Starts[i+1])
	}
	return int(t.Starts[i]), days
}

// startsOf returns the start of each day's span.
func (t *tier) startsOf(days int) []int32 {
	starts := make([]int32, days)
	for i := range t.Starts {
		lo, hi := t.span(i, days)
		fill(starts[lo:hi], int32(lo))
	}
	return starts
}

// spanCuboids lists those of all the tiers.
func (d *directory) spanCuboids() (all cuboids) {
	for _, t := range d.Tiers {
		all = append(all, t.Cuboids...)
	}
	return all
}

// spanDims returns the dimensions of a cuboid of spans for some others. One such as the weekday would cut spans
// back into days.
func (d *directory) spanDims(dims DimSet) DimSet {
	return dims&^d.Dimensions[d.Schema.Partition].Determines | d.closure(0) | d.Schema.partitionSet()
}

// emptyTiers returns those that suit the partition values, the finest first. Each has at most half the spans of the
// one before.
func (d *directory) emptyTiers() (tiers []tier) {
	partition := d.Schema.Partition
	if partition < 0 || !d.Schema.Fields[partition].isInteger() || d.Dimensions[partition].Values.Len > maxSpanned {
		return nil
	}
	list := &d.Dimensions[partition].Values
	finer := list.Len
	for _, periodOf := range d.periods(list) {
		var t tier
		var last int64
		for code := range list.Len {
			period := int64(math.MaxInt64) // NULL is on its own
			if v := list.value(code); v != nil {
				period = periodOf(code, readInteger(v))
			}
			if code == 0 || period != last {
				t.Starts, last = append(t.Starts, int32(code)), period
			}
		}
		if len(t.Starts) > 0 && 2*len(t.Starts) <= finer {
			tiers, finer = append(tiers, t), len(t.Starts)
		}
	}
	return tiers
}

// periods returns ways to put partition values together. Dates and times go by the calendar, as queries group them.
func (d *directory) periods(list *valueList) []func(code int, value int64) int64 {
	const day = 86400e6 // microseconds
	floor := func(n, by int64) int64 { return (n - (n%by+by)%by) / by }
	date := func(_ int, v int64) int64 { return v }
	switch partition := d.Schema.Partition; {
	case !d.Schema.Temporal.has(partition) || list.Len < 2 || list.value(1) == nil:
		return []func(int, int64) int64{
			func(code int, _ int64) int64 { return int64(code / 8) },
			func(code int, _ int64) int64 { return int64(code / 64) },
		}
	case d.Schema.Fields[partition] == Int32:
	case readInteger(list.value(1))-readInteger(list.value(0)) > day/2: // midnights, in any time zone
		date = func(_ int, v int64) int64 { return floor(v+day/2, day) }
	default:
		date = func(_ int, v int64) int64 { return floor(v, day) }
	}
	// Postgres counts from Saturday, 1 January 2000, and its weeks begin on Monday.
	return []func(int, int64) int64{
		date,
		func(code int, v int64) int64 { return floor(date(code, v)+5, 7) },
		func(code int, v int64) int64 {
			year, month, _ := time.Date(2000, time.January, 1+int(date(code, v)), 0, 0, 0, 0, time.UTC).Date()
			return 12*int64(year) + int64(month)
		},
	}
}

// buildSpans adds those of the products that are missing spans. The widest come first, to serve as parents.
func (d *directory) buildSpans(ctx context.Context, mem *arena, products []product) error {
	for width := len(d.Dimensions); width > 0; width-- {
		level := slices.DeleteFunc(slices.Clone(products), func(p product) bool {
			return p.tier == 0 || p.dims.count() != width || d.Tiers[p.tier-1].find(p) != nil
		})
		built := make([]*cuboid, len(level))
		err := parallel(ctx, workers(), len(level), func(_, i int) (err error) {
			built[i], err = d.rollUpSpans(ctx, mem, level[i])
			return err
		})
		if err != nil {
			return err
		}
		for i, p := range level {
			d.Tiers[p.tier-1].Cuboids = append(d.Tiers[p.tier-1].Cuboids, built[i])
		}
	}
	return nil
}

// find returns the cuboid that is a product of this tier, or nil.
func (t *tier) find(p product) *cuboid {
	for _, c := range t.Cuboids {
		if c.Dims == p.dims && c.Spaces[p.space].Sets != nil {
			return c
		}
	}
	return nil
}

// onlySpans returns copies of the tiers that hold just the given products, or nil if none is of spans.
func onlySpans(tiers []tier, products []product) (kept []tier) {
	for _, p := range products {
		for i := len(kept); p.tier > 0 && i < len(tiers); i++ {
			kept = append(kept, tier{Starts: tiers[i].Starts})
		}
		if p.tier > 0 {
			kept[p.tier-1].Cuboids = append(kept[p.tier-1].Cuboids, tiers[p.tier-1].find(p))
		}
	}
	return kept
}

func (d *directory) rollUpSpans(ctx context.Context, mem *arena, p product) (*cuboid, error) {
	r := &rollup{dir: d, mem: mem.sibling(), child: &cuboid{Dims: p.dims, Order: d.sortOrder(p.dims), Spaces: make([]cellIDs, len(d.Spaces))}}
	defer r.mem.release()
	partition, t := d.Schema.Partition, &d.Tiers[p.tier-1]
	parent := *slices.Concat(d.Cuboids, t.Cuboids).cheapestSets(p.space, p.dims)
	codes := sequence(r.mem, parent.Cells)
	gather(codes, &parent.Codes[partition], codes)
	translate(codes, t.startsOf(d.Dimensions[partition].Values.Len))
	parent.Codes = slices.Clone(parent.Codes)
	parent.Codes[partition] = packColumn(r.mem, codes)
	free(r.mem, codes)
	a, err := r.findCells(ctx, &parent)
	if err == nil {
		r.child.Spaces[p.space], err = d.uniteSets(ctx, a, p.space)
	}
	mem.keepBlobs(r.child.blobs())
	return r.child, err
}
