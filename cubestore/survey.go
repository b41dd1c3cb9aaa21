package cubestore

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// A survey estimates what cuboids would be like before they are built.
type survey struct {
	rows   float64
	values []float64 // by dimension
	spaces []idSpace // by their sizes
	pairs  []float64 // by space: the ids in all the cells of the base
	cells  func(DimSet) float64
	// sets returns how many ids a cuboid's sets would hold, how many of those one by one, and in how many blocks the rest.
	sets func(space int, dims DimSet) (ids, sparse, blocks float64)
	// tiers are the same with a tier's spans for partition values.
	tiers []survey
}

// surveyBase samples the base cuboid.
func (d *directory) surveyBase(ctx context.Context, mem *arena) (survey, error) {
	base, ids := d.base(), make([]idSample, len(d.Spaces))
	err := parallel(ctx, workers(), len(ids), func(_, space int) error {
		ids[space] = d.sampleIDs(mem, base, space)
		return nil
	})
	if err != nil {
		return survey{}, err
	}
	cells, partition := sampleCells(base, rand.New(rand.NewPCG(2, 2))), d.Schema.Partition
	s := d.newSurvey(cells, ids)
	for _, t := range d.Tiers {
		starts, own := t.startsOf(d.Dimensions[partition].Values.Len), slices.Clone(ids)
		for i := range own {
			own[i].sample = own[i].recoded(partition, starts)
		}
		spanned := d.newSurvey(cells.recoded(partition, starts), own)
		spanned.values[partition] = float64(len(t.Starts))
		s.tiers = append(s.tiers, spanned)
	}
	return s, nil
}

func (d *directory) newSurvey(cells sample, ids []idSample) survey {
	s := survey{rows: float64(d.Rows), values: d.cardinalities(), spaces: d.Spaces, cells: cells.cells}
	s.sets = func(space int, dims DimSet) (all, sparse, blocks float64) { return ids[space].sets(dims) }
	for _, own := range ids {
		s.pairs = append(s.pairs, own.scale*float64(own.len))
	}
	return s
}

func (d *directory) cardinalities() []float64 {
	values := make([]float64, len(d.Dimensions))
	for dim := range values {
		values[dim] = float64(d.Dimensions[dim].Values.Len)
	}
	return values
}

// mostCells bounds the cells of a cuboid whose dimensions have so many values.
func (d *directory) mostCells(dims DimSet, values []float64) float64 {
	cells := 1.0
	for rest := d.independent(dims); rest != 0; rest &= rest - 1 {
		cells *= values[rest.first()]
	}
	return cells
}

// columnBytes estimates a column of so many values, which need so many bits.
func columnBytes(n, bits float64) float64 { return entryBytes + padding + n*math.Ceil(max(bits, 0))/8 }

// codeBytes estimates a cuboid that has nothing but its codes.
func (s *survey) codeBytes(dims DimSet, cells float64) float64 {
	bytes := float64(entryBytes)
	for _, dim := range dims.Dims() {
		bytes += columnBytes(cells, math.Log2(s.values[dim]))
	}
	return bytes
}

// totalsOption takes the widths of its lanes from the base of d. Sums widen as cells merge.
func (s *survey) totalsOption(d *directory, dims DimSet, cells float64) option {
	o, base := option{product: totalsOf(dims), cells: cells, bytes: s.codeBytes(dims, cells)}, d.base()
	merged := max(1, s.rows/max(cells, 1)*float64(base.Cells)/float64(max(d.Rows, 1)))
	for i, lane := range base.Lanes {
		bits := float64(lane.Bits)
		if d.Lanes[i] == mergeAdd && (lane.Bits > 0 || lane.Base != 0) {
			bits = min(64, bits+math.Log2(merged))
		}
		o.bytes += columnBytes(cells, bits)
	}
	return o
}

// skew is about how many times the mean the largest of a column's counts is.
const skew = 32

func (s *survey) countsOption(dims DimSet, space int, cells float64) option {
	most := min(float64(s.spaces[space].Size), skew*s.pairs[space]/max(cells, 1))
	return option{product: product{dims: dims, space: space}, cells: cells, bytes: columnBytes(cells, math.Log2(1+most))}
}

// setsOption is of a cuboid whose additive dimensions divide the ids into so many ranges.
func (s *survey) setsOption(dims DimSet, space int, cells, ranges float64) option {
	o, ids := s.countsOption(dims, space, cells), s.spaces[space]
	all, sparse, blocks := s.sets(space, dims)
	span := cells * float64(ids.blocks()) / max(1, ranges)
	if sparse > packedFrom*span {
		sparse, blocks = 0, span
	}
	runs := min(cells+span/windowBlocks, sparse/minIDsPerRun+blocks/4)
	packed := blocks * min(blockBytes, maskBytes-blockBytes*math.Expm1((sparse-all)/max(blocks, 1)/blockBytes))
	data := packed + min(2*sparse+runHeader*runs, float64(ids.idBytes())*sparse)
	o.sets, o.cost = true, cellCost*cells+runCost*runs+sparse+blockCost*blocks+packed/bytesPerCost
	o.writing = writeWork*o.cost + byteWork*data
	o.bytes += entryBytes + data + columnBytes(cells, math.Log2(1+data))
	return o
}
