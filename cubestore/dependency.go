package cubestore

import "context"

// A proof checks, cell by cell, that each key goes with one value. Both dependent columns and additive dimensions
// are proved so.
type proof struct {
	values []int32 // by key, plus one
	broken bool
}

func (p *proof) see(keys []int32, value int32) {
	var conflicts int
	for _, key := range keys {
		seen := &p.values[key]
		conflicts |= bit(*seen != value+1) & bit(*seen != 0)
		*seen = value + 1
	}
	p.broken = p.broken || conflicts != 0
}

// dependents returns those of dims that have a single value among all the base's cells that hold any one key.
// Keys are less than limit. Each run of cells is judged apart.
func (s *sealer) dependents(ctx context.Context, dims DimSet, limit int, keysOf func(cell int) []int32, runs lists) DimSet {
	values := alloc[int32](s.mem, limit)
	defer free(s.mem, values)
	for _, dim := range dims.Dims() {
		codes, p := &s.base.Codes[dim], proof{values: values}
		for run := 0; run < runs.len() && codes.Bits > 0 && !p.broken; run++ {
			cells := runs.at(run)
			seen := 0
			for ; seen < len(cells) && !p.broken; seen++ {
				p.see(keysOf(int(cells[seen])), int32(codes.at(int(cells[seen]))))
			}
			if seen > limit/16 {
				clear(values)
				continue
			}
			for _, cell := range cells[:seen] {
				for _, key := range keysOf(int(cell)) {
					values[key] = 0
				}
			}
		}
		if p.broken || ctx.Err() != nil {
			dims &^= 1 << dim
		}
	}
	return dims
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
