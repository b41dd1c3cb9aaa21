package cubestore

import (
	"context"
	"math"
)

// A proof checks, cell by cell, that each key goes with one value. Both dependent columns and additive dimensions
// are proved so.
type proof struct {
	values    []int32 // by key, with the sign set once there is one
	conflicts int32   // the bits in which some key's values have differed
}

// see takes a value that is not negative.
func (p *proof) see(keys []int32, value int32) {
	value |= math.MinInt32
	conflicts, values := p.conflicts, p.values
	for _, key := range keys {
		conflicts |= (values[key] ^ value) & (values[key] >> 31)
		values[key] = value
	}
	p.conflicts = conflicts
}

// A bundle is a proof for several dimensions at once, whose codes lie side by side in its values.
type bundle struct {
	proof
	codes  []column
	dims   DimSet // that have not failed
	shifts [MaxDimensions]uint8
}

// newBundle takes as many of some dimensions as fit.
func newBundle(codes []column, dims DimSet, values []int32) *bundle {
	b, used := &bundle{proof: proof{values: values}, codes: codes}, uint8(0)
	for _, dim := range dims.Dims() {
		if bits := codes[dim].Bits; used+bits < 32 {
			b.dims, b.shifts[dim], used = b.dims|1<<dim, used, used+bits
		}
	}
	return b
}

// seeCells returns how many of the cells it read before every dimension had failed.
func (b *bundle) seeCells(cells []int32, keysOf func(cell int) []int32) (seen int) {
	var values, codes [chunkSize]int32
	for seen < len(cells) && b.dims != 0 {
		chunk, dims := cells[seen:min(len(cells), seen+chunkSize)], b.dims.Dims()
		clear(values[:len(chunk)])
		for _, dim := range dims {
			gather(codes[:], &b.codes[dim], chunk)
			for i, code := range codes[:len(chunk)] {
				values[i] |= (code - int32(b.codes[dim].Base)) << (b.shifts[dim] & 31)
			}
		}
		for i, cell := range chunk {
			b.see(keysOf(int(cell)), values[i])
		}
		for _, dim := range dims {
			if uint32(b.conflicts)>>b.shifts[dim]&(1<<b.codes[dim].Bits-1) != 0 {
				b.dims &^= 1 << dim
			}
		}
		seen += len(chunk)
	}
	return seen
}

// dependents returns those of dims that have a single value among all the base's cells that hold any one key.
// Keys are less than limit. Each run of cells is judged apart.
func (s *sealer) dependents(ctx context.Context, dims DimSet, limit int, keysOf func(cell int) []int32, runs lists) (proved DimSet) {
	values := alloc[int32](s.mem, limit)
	defer free(s.mem, values)
	for _, dim := range dims.Dims() {
		if s.base.Codes[dim].Bits == 0 {
			proved |= 1 << dim
		}
	}
	for dims &^= proved; dims != 0 && ctx.Err() == nil; {
		b := newBundle(s.base.Codes, dims, values)
		dims &^= b.dims
		for run := 0; run < runs.len() && b.dims != 0; run++ {
			seen := runs.at(run)[:b.seeCells(runs.at(run), keysOf)]
			if len(seen) > limit/16 {
				clear(values)
				continue
			}
			for _, cell := range seen {
				for _, key := range keysOf(int(cell)) {
					values[key] = 0
				}
			}
		}
		proved |= b.dims
	}
	return proved
}

// findDependents records which dimensions each one determines.
func (s *sealer) findDependents(ctx context.Context) error {
	dims := s.dims.Dims()
	return parallel(ctx, workers(), len(dims), func(_, i int) error {
		codes, dim := &s.base.Codes[dims[i]], &s.dir.Dimensions[dims[i]]
		var code [1]int32
		dim.Determines = s.dependents(ctx, s.dims&^(1<<dims[i]), dim.Values.Len, func(cell int) []int32 {
			code[0] = int32(codes.at(cell))
			return code[:]
		}, s.whole())
		return nil
	})
}

// findAdditive records in which dimensions each id has one value: in the whole part, and within each segment.
func (s *sealer) findAdditive(ctx context.Context, space *idSpace, ids cellKeys) {
	space.Additive = s.dependents(ctx, s.dims, ids.limit, ids.at, s.whole())
	if partition := s.schema.partitionSet(); !space.Additive.covers(partition) {
		space.PerSegment = s.dependents(ctx, s.dims&^space.Additive&^partition, ids.limit, ids.at, s.segments)
	}
}

// whole returns all the base's cells as one run.
func (s *sealer) whole() lists { return lists{[]int{0, s.base.Cells}, s.segments.items} }

// findSegments lists the base's cells for each partition value.
func (s *sealer) findSegments() {
	cells := sequence(s.mem, s.base.Cells)
	partition := s.schema.Partition
	if partition < 0 || !s.dims.has(partition) {
		s.segments = lists{[]int{0, len(cells)}, cells}
		return
	}
	codes := gathered(s.mem, &s.base.Codes[partition], cells)
	s.segments = lists{}.extend(s.mem, s.dir.Dimensions[partition].Values.Len, pairs{codes, cells})
	free(s.mem, codes)
	free(s.mem, cells)
}
