package cubestore

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// So many shapes are imagined, beside those declared. A small part is quick to scan, and not worth a long plan.
	// Each shape is sized for every id space, so there are fewer when those are many.
	minShapes, maxShapes, rowsPerShape = 100, 600, 100
	// seenWeight is that of all the queries seen, if all that are imagined weigh 1.
	seenWeight = 5
	// singleWeight is that of the shapes with one dimension, if those with none weigh 1, as do those with two.
	singleWeight = 1.5
)

// A demand is a kind of read that a plan should make cheap.
type demand struct {
	dims  DimSet
	space int // whose ids it counts, or noSpace
	// separate are the dimensions along which its counts add up. If it must have sets, addsUp is false.
	separate DimSet
	addsUp   bool
	weight   float64
	tiers    uint    // has a bit for each that it can read
	skipped  float64 // the share of a cuboid that it does not read
}

// A count over a range of days reads some from each tier of spans, and the few that are left one by one.
// Any of those can be most of its time, and the finest tier most often is.
const (
	daysSkipped, spansSkipped = 0.8, 0.5
	daysWeight, coarserWeight = 0.6, 0.3
)

// bySpans returns what a demand comes to in a part that has so many tiers.
func (d *directory) bySpans(want demand, tiers int) (all []demand) {
	partition := d.Schema.partitionSet()
	switch {
	case tiers == 0 || want.space == noSpace || want.separate.covers(partition):
		return []demand{want}
	case !want.dims.covers(partition):
		want.tiers = math.MaxUint
		return []demand{want}
	}
	want.skipped = daysSkipped
	all = append(all, want)
	all[0].weight *= daysWeight
	want.dims, want.skipped = d.spanDims(want.dims), spansSkipped
	for tier := range tiers {
		want.tiers |= 2 << tier
		all = append(all, want)
		want.weight *= coarserWeight
	}
	return all
}

// demandOf returns what a need asks of this part. If split, other parts may have some of the same groups.
func (d *directory) demandOf(n Need, split bool, weight float64) demand {
	want := demand{dims: d.closure(n.Dims), space: noSpace, weight: weight}
	if n.Measure != Rows {
		want.space = d.Measures[n.Measure].Space
		want.separate, want.addsUp = d.separate(want.space, n.Fixed), !split || n.Fixed&d.Schema.partitionSet() != 0
	}
	return want
}

// seenDemands also asks for each need with the partition dimension, which hiding a value would add to it.
func (d *directory) seenDemands(seen []sighting, split bool) (all []demand) {
	for _, s := range seen {
		all = append(all, d.demandOf(s.Need, split, seenWeight*s.Share))
		if partition := d.Schema.partitionSet(); !s.Dims.covers(partition) {
			s.Dims |= partition
			all = append(all, d.demandOf(s.Need, true, seenWeight*s.Share/8))
		}
	}
	return all
}

// imaginedDemands has, for each shape, its totals, and its distinct counts both by cell and across cells. If split,
// other parts have the same cells unless the partition dimension tells them apart.
func (d *directory) imaginedDemands(shapes []shape, split bool) (all []demand) {
	for _, s := range shapes {
		all = append(all, demand{dims: s.dims, space: noSpace, weight: s.weight / 4})
		// Most counts across cells are over a range of segments, and all are once one is hidden.
		across, shared := 1.0, false
		if !s.dims.covers(d.Schema.partitionSet()) {
			across, shared = across/4, split
		}
		for space := range d.Spaces {
			weight := s.weight / float64(len(d.Spaces))
			all = append(all,
				demand{dims: s.dims, space: space, separate: d.separate(space, s.dims), addsUp: !shared, weight: weight},
				// Any cube with a partition dimension comes to have several parts.
				demand{dims: s.dims, space: space, separate: d.separate(space, 0), addsUp: d.Schema.Partition < 0, weight: across * weight})
		}
	}
	return all
}

// tripleDemands asks for the totals of any three dimensions, unless there are more than so many ways to pick them.
// A few cuboids can cover them all, where the shapes have room for only some.
func (d *directory) tripleDemands(most int) (all []demand) {
	dims := (allDims(len(d.Dimensions)) &^ d.Schema.Rare).Dims()
	if n := len(dims); n*(n-1)*(n-2)/6 > most {
		return nil
	}
	triples := widen(widen(widen([]DimSet{0}, dims), dims), dims)
	for _, triple := range triples {
		all = append(all, demand{dims: d.closure(triple), space: noSpace, weight: 0.25 / float64(len(triples))})
	}
	return all
}

// rareDemands asks for the totals of each rare dimension, alone or with one other, and with the partition dimension.
func (d *directory) rareDemands() (all []demand) {
	const weight = 0.02
	rare := allDims(len(d.Dimensions)) & d.Schema.Rare
	others := d.core().Dims()
	for _, dim := range rare.Dims() {
		for _, dims := range []DimSet{1 << dim, 1<<dim | d.Schema.partitionSet()} {
			all = append(all, demand{dims: d.closure(dims), space: noSpace, weight: weight})
			for _, other := range others {
				all = append(all, demand{dims: d.closure(dims | 1<<other), space: noSpace, weight: weight / float64(len(others))})
			}
		}
	}
	return all
}

// A shape is a set of dimensions that queries might use, weighted by how likely that is.
type shape struct {
	dims   DimSet
	weight float64
}

// imagineShapes guesses at the workload: few dimensions are likelier than many, and the partition dimension
// and declared cuboids likelier than others. Each number of dimensions gets all of its shapes while there is
// room, and then a random selection. The weights add up to 1.
func (d *directory) imagineShapes(rng *rand.Rand, most int) (shapes []shape) {
	partition := d.Schema.partitionSet()
	others := (allDims(len(d.Dimensions)) &^ d.Schema.Rare &^ partition).Dims()
	weights, total := map[DimSet]float64{}, 0.0
	add := func(dims DimSet, weight float64) {
		weights[d.closure(dims)] += weight
		total += weight
	}
	level := []DimSet{0}
	for width, room := 0, most/(1+partition.count()); len(level) > 0 && room > 0; width++ {
		if len(level) > room {
			rng.Shuffle(len(level), func(i, j int) { level[i], level[j] = level[j], level[i] })
			level = level[:room]
		}
		room -= len(level)
		weight := math.Pow(0.5, float64(max(width-2, 0))) / float64(len(level))
		if width == 1 {
			weight *= singleWeight
		}
		for _, dims := range level {
			if add(dims, weight); partition != 0 {
				add(dims|partition, 2*weight)
			}
		}
		level = widen(level, others)
	}
	declared := d.Schema.Cuboids
	for _, i := range rng.Perm(len(declared))[:min(len(declared), most)] {
		add(declared[i], 8/float64(min(len(declared), most)))
	}
	for _, dims := range slices.Sorted(maps.Keys(weights)) {
		shapes = append(shapes, shape{dims, weights[dims] / total})
	}
	return shapes
}

// widen returns each set that is one of level plus a dimension above all of its own.
func widen(level []DimSet, dims []int) (wider []DimSet) {
	for _, s := range level {
		for _, dim := range dims {
			if s>>dim == 0 {
				wider = append(wider, s|1<<dim)
			}
		}
	}
	return wider
}

// withUnions returns the sets of dimensions that are asked for, and some unions of them that can each serve many.
func withUnions(rng *rand.Rand, wanted []DimSet) (all []DimSet) {
	for _, own := range wanted {
		all = append(all, own, own|wanted[rng.IntN(len(wanted))])
	}
	return all
}

// withAdditives returns some sets of dimensions, and each of them with an id space's additive dimensions too.
func (d *directory) withAdditives(sets []DimSet) (all []DimSet) {
	for _, dims := range sets {
		all = append(all, dims)
		for _, space := range d.Spaces {
			all = append(all, d.closure(dims|space.Additive))
		}
	}
	return all
}

// bundles returns so many random sets of dimensions, each as wide as it can be with a small part of the rows for
// cells. Where dimensions are many, each of those covers far more shapes than a union of two does.
func (d *directory) bundles(rng *rand.Rand, s *survey, n int) (all []DimSet) {
	dims := d.core().Dims()
	for i := range n {
		var bundle DimSet
		mostCells := s.rows / float64(int(4*scaffoldShrink)<<(i%3*2))
		for _, at := range rng.Perm(len(dims)) {
			if wider := d.closure(bundle | 1<<dims[at]); d.mostCells(wider, s.values) <= mostCells {
				bundle = wider
			}
		}
		all = append(all, d.closure(bundle))
	}
	return all
}
