package cubestore

import (
	"context"
	"slices"
	"sync"
)

// A sealer turns what a loader has gathered into a directory with one cuboid, the base.
type sealer struct {
	*loader
	dir      *directory
	base     *cuboid
	order    []int32 // the loader's cells, sorted
	segments lists   // the base's cells, by partition value
	layout   Layout

	lanes     []*lane
	indexes   map[*lane]int
	ranks     map[int]ranking // by field, of the Opaque ones with a Distinct
	orders    map[int]order   // by field
	additions []addition      // by id space
}

func (l *loader) newSealer() *sealer {
	base := &cuboid{Dims: l.dims, Cells: l.cells.len()}
	return &sealer{
		loader:  l,
		dir:     &directory{Schema: l.schema, Rows: l.rows, InputBytes: l.bytes, Cuboids: []*cuboid{base}},
		base:    base,
		indexes: map[*lane]int{},
		ranks:   map[int]ranking{},
		orders:  map[int]order{},
	}
}

// seal uses up the loader, and makes its new ids durable. The result lives in the loader's arena.
func (l *loader) seal(ctx context.Context, o FinishOptions) (*directory, error) {
	s := l.newSealer()
	s.layout = o.Layout
	if err := s.rankFields(ctx, o.Rank); err != nil {
		return nil, err
	}
	l.dictionary.appending.Lock()
	defer l.dictionary.appending.Unlock()
	if err := s.sealCells(ctx); err != nil || len(s.dir.Spaces) == 0 {
		return s.dir, err
	}
	var err error
	s.dir.Dictionary, err = l.dictionary.append(ctx, l.mem, s.additions)
	return s.dir, err
}

func (s *sealer) sealCells(ctx context.Context) error {
	if err := s.sealDimensions(ctx); err != nil {
		return err
	}
	return s.sealMeasures(ctx)
}

// rankFields orders the values of each field whose bytes do not settle what its measures ask.
func (s *sealer) rankFields(ctx context.Context, rank Rank) (err error) {
	for _, m := range s.schema.Measures {
		if f := &s.fields[m.Field]; !s.schema.splittable(m) && s.purpose == forBuild && s.orders[m.Field] == nil {
			if s.ranks[m.Field], err = rankValues(ctx, m.Field, f.values.len(), f.values.value, rank); err != nil {
				return err
			}
			s.orders[m.Field] = s.ranks[m.Field].order
		}
	}
	for _, m := range s.schema.Measures {
		if f := &s.fields[m.Field]; m.Op.isExtreme() && !f.typ.isScalar() && s.orders[m.Field] == nil {
			if s.orders[m.Field], err = orderValues(ctx, s.mem, m.Field, f.typ, f.values.len(), f.values.value, rank); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sealer) sealDimensions(ctx context.Context) (err error) {
	d, dims := s.dir, s.dims.Dims()
	scratch := s.mem.sibling()
	defer scratch.release()
	d.Dimensions, s.base.Codes = make([]dimension, s.schema.Dimensions), make([]column, s.schema.Dimensions)
	s.cells.freeze()
	for i := range s.fields {
		if values := s.fields[i].values; values != nil {
			values.freeze()
		}
	}
	err = parallel(ctx, workers(), len(dims), func(_, i int) error {
		codes := alloc[int32](scratch, s.base.Cells)
		defer free(scratch, codes)
		s.keyLayout.unpack(codes, s.cells, dims[i])
		translate(codes, s.sealValues(scratch, dims[i]))
		s.base.Codes[dims[i]] = packColumn(scratch, codes)
		return nil
	})
	if err != nil {
		return err
	}
	s.cells.free()

	d.Order, d.Plan = d.usualOrder(s.dims), planRecord{OrderBy: s.layout.OrderBy, ShardBy: s.layout.ShardBy}
	s.base.Order = d.chooseOrder(s.layout, s.dims, float64(s.base.Cells), s.layout.Workload.sightings(s.schema), nil)
	s.base.Sharded = s.layout.ShardBy != 0
	if s.order, err = sortByKeys(ctx, s.mem, s.base.Cells, d.orderedKeys(s.base, s.base.Order, sequence(scratch, s.base.Cells))); err != nil {
		return err
	}
	err = parallel(ctx, workers(), len(dims), func(_, i int) error {
		s.base.Codes[dims[i]] = repack(s.mem, &s.base.Codes[dims[i]], s.order)
		return nil
	})
	if err != nil {
		return err
	}
	s.findSegments()
	return s.findDependents(ctx)
}

// sealValues sorts a dimension's values, and returns the new code for each of the loader's.
func (s *sealer) sealValues(scratch *arena, dim int) []int32 {
	values, d := s.fields[dim].values, &s.dir.Dimensions[dim]
	sorted := sortValues(scratch, s.schema.Fields[dim], values)
	d.Values = packValues(s.mem, len(sorted), func(i int) []byte { return values.value(int(sorted[i])) })
	if s.purpose != forDelta {
		d.Stored = s.schema.storeValues(s.mem, dim, &d.Values)
	}
	recoded := alloc[int32](scratch, len(sorted))
	for code, old := range sorted {
		recoded[old] = int32(code)
	}
	return recoded
}

func (s *sealer) sealMeasures(ctx context.Context) error {
	rows := s.counts.first(s.base.Cells)
	err := parallel(ctx, workers(), len(s.fields), func(_, i int) error {
		s.fields[i].settleNulls(rows)
		for _, set := range []*pairSet{s.fields[i].pairs, s.fields[i].mergedIDs} {
			if set != nil {
				set.finish(s.order)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.laneIndex(s.counts)
	s.dir.Measures = make([]measure, len(s.schema.Measures))
	for i, m := range s.schema.Measures {
		if slices.Contains(s.given, m.Field) {
			s.dir.Measures[i] = s.describe(m)
		}
	}

	spaces := len(s.dir.Spaces)
	s.base.Lanes, s.base.Spaces, s.additions = make([]column, len(s.lanes)), make([]cellIDs, spaces), make([]addition, spaces)
	err = parallel(ctx, workers(), len(s.lanes), func(_, i int) error { // first, since that frees memory
		s.base.Lanes[i] = s.lanes[i].pack(s.order)
		return nil
	})
	if err != nil {
		return err
	}
	return s.dictionary.read(func(known layers) error {
		if s.purpose == forDelta {
			s.dir.Dictionary = known.mark()
		}
		return parallel(ctx, workers(), spaces, func(_, i int) error { return s.sealSpace(ctx, i, known) })
	})
}

// describe returns the stored form of a measure, and claims the lanes or the id space that it needs.
func (s *sealer) describe(spec Measure) measure {
	f := &s.fields[spec.Field]
	m := measure{Op: spec.Op, Type: f.typ, Nulls: s.laneIndex(f.nulls)}
	if spec.Op == Distinct {
		space := idSpace{Field: spec.Field, Private: !s.schema.splittable(spec)}
		if space.Private && s.purpose == forDelta {
			return m // no view serves it
		}
		if !slices.Contains(s.dir.Spaces, space) {
			s.dir.Spaces = append(s.dir.Spaces, space)
		}
		m.Space = slices.Index(s.dir.Spaces, space)
		return m
	}
	switch a := f.accumulator(spec.Op); {
	case spec.Op == Count:
	case a != nil:
		m.Exponent = a.exponent
		for _, l := range a.allLanes() {
			m.Lanes = append(m.Lanes, s.laneIndex(l))
		}
	case s.purpose == forDelta:
		cells, values := f.pairs.settled, f.values
		m.unranked = &unranked{cells, sync.OnceValue(func() *valueList { return new(packValues(nil, values.len(), values.value)) })}
	default:
		var best *lane
		best, m.Values = s.extremes(f, s.orders[spec.Field].preferring(spec.Op))
		m.Lanes = []int{s.laneIndex(best)}
	}
	return m
}

func (s *sealer) laneIndex(l *lane) int {
	if _, ok := s.indexes[l]; !ok {
		s.indexes[l] = len(s.lanes)
		s.lanes, s.dir.Lanes = append(s.lanes, l), append(s.dir.Lanes, l.rule)
	}
	return s.indexes[l]
}

// extremes returns the values that are the best of some cell, the very best last, and a lane with each cell's
// position among them.
func (s *sealer) extremes(f *fieldLoader, better order) (*lane, valueList) {
	cells := f.pairs.settled
	var winners []int32
	position := alloc[int32](s.mem, f.values.len())
	for cell := range cells.len() {
		if codes := cells.at(cell); len(codes) > 0 {
			if best := slices.MaxFunc(codes, better); position[best] == 0 {
				position[best], winners = 1, append(grow(s.mem, winners, 1), best)
			}
		}
	}
	slices.SortFunc(winners, better)
	for i, code := range winners {
		position[code] = int32(i)
	}
	best := newLane(s.mem, mergeMax)
	for cell := range cells.len() {
		for _, code := range cells.at(cell) {
			best.raise(s.order[cell], int64(position[code])) // 0 for a value that wins nowhere
		}
	}
	return best, packValues(s.mem, len(winners), func(i int) []byte { return f.values.value(int(winners[i])) })
}
