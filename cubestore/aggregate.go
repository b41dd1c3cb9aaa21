package cubestore

import (
	"context"
	"slices"
)

// aggregate computes one of the query's aggregates from those of the parts.
func (s *scan) aggregate(ctx context.Context, i int) (Column, error) {
	index := s.Aggregates[i].Measure
	if index == Rows {
		counts, err := s.countRows(ctx, i)
		if err == nil && s.join != nil {
			counts = s.join.count(s.mem, s.join.linksOf(s.mem, i), counts)
		}
		return int64Column(counts), err
	}
	spec := s.view.schema.Measures[index]
	ranked := len(s.parts) == 1 && s.parts[0].dir.Measures[index].unranked == nil
	switch {
	case spec.Op == Distinct && s.join != nil:
		counts, err := s.countJoined(ctx, i)
		return int64Column(counts), err
	case spec.Op == Distinct:
		counts, err := s.countDistinct(ctx, i)
		return int64Column(counts), err
	case spec.Op.isExtreme() && !s.view.schema.Fields[spec.Field].isScalar() && !ranked:
		return s.extremes(ctx, i)
	}
	t, err := s.totals(ctx, i)
	if err == nil && s.join != nil {
		t, err = s.join.totals(s.mem, i, t)
	}
	if err != nil {
		return Column{}, err
	}
	return t.column(s.mem)
}

// totals returns an aggregate's totals in the scanned rows.
func (s *scan) totals(ctx context.Context, i int) (totals, error) {
	index := s.Aggregates[i].Measure
	if len(s.parts) == 1 {
		return s.parts[0].measureTotals(ctx, i, index)
	}
	spec := s.view.schema.Measures[index]
	joined := newAccumulator(s.mem, spec.Op, s.view.schema.Fields[spec.Field])
	rows, nulls := alloc[int64](s.mem, s.len), alloc[int64](s.mem, s.len)
	for _, p := range s.parts {
		t, err := p.measureTotals(ctx, i, index)
		if err != nil {
			return totals{}, err
		}
		mergeAdd.merge(rows, p.rowOf, t.rows)
		mergeAdd.merge(nulls, p.rowOf, t.nulls)
		joined.absorb(p.rowOf, t)
	}
	return joined.totals(rows, nulls), nil
}

func (s *scan) countRows(ctx context.Context, i int) ([]int64, error) {
	var counts []int64
	if len(s.parts) != 1 {
		counts = alloc[int64](s.mem, s.len)
	}
	for _, p := range s.parts {
		own, err := p.totals(ctx, i, []int{rowsLane})
		if err != nil {
			return nil, err
		}
		if len(s.parts) == 1 {
			return own[0], nil
		}
		mergeAdd.merge(counts, p.rowOf, own[0])
	}
	return counts, nil
}

// countDistinct leaves each part to count the rows that it has to itself, or all if the parts share no id, if it can
// do so without sets. The sets of all other rows are united together.
func (s *scan) countDistinct(ctx context.Context, i int) ([]int64, error) {
	if len(s.parts) == 1 && s.parts[0].sources[i].split == nil {
		p := s.parts[0]
		cells, err := p.sourcePass(ctx, i)
		if err != nil {
			return nil, err
		}
		return p.dir.countDistinct(ctx, &cells.assignment, p.space(s.Aggregates[i]), p.sources[i].disjoint)
	}
	apart, err := s.partsApart(ctx, i)
	if err != nil {
		return nil, err
	}
	counts, u := alloc[int64](s.mem, s.len), newUnion(s.mem, s.len)
	for _, p := range s.parts {
		if p.sources[i].split != nil {
			if err := p.includeSplit(ctx, u, p.sources[i], p.space(s.Aggregates[i])); err != nil {
				return nil, err
			}
			continue
		}
		disjoint := p.sources[i].disjoint
		if disjoint && (apart || p.shared < p.len) {
			if err := s.addStoredCounts(ctx, counts, p, i, apart); err != nil {
				return nil, err
			}
		}
		if disjoint && (apart || p.shared == 0) {
			continue
		}
		a, err := s.cellsToUnite(ctx, p, i)
		if err != nil {
			return nil, err
		}
		if err := u.include(ctx, p.dir, a, p.space(s.Aggregates[i])); err != nil {
			return nil, err
		}
	}
	if len(u.inputs) == 0 {
		return counts, nil
	}
	united, err := u.count(ctx)
	for row, n := range united {
		counts[row] += n
	}
	return counts, err
}

func (s *scan) addStoredCounts(ctx context.Context, counts []int64, p *partScan, i int, apart bool) error {
	cells, err := p.sourcePass(ctx, i)
	if err != nil {
		return err
	}
	own, err := p.dir.countDistinct(ctx, &cells.assignment, p.space(s.Aggregates[i]), true)
	for row, n := range own {
		if at := p.rowOf[row]; apart || s.feeders[at] == 1 {
			counts[at] += n
		}
	}
	return err
}

// cellsToUnite assigns a part's cells to the result's rows, except where stored counts will do.
func (s *scan) cellsToUnite(ctx context.Context, p *partScan, i int) (*assignment, error) {
	src := p.sources[i]
	c, narrowing := src.cuboid, []*partMapping(nil)
	if src.disjoint {
		c = src.sets
		for _, key := range s.Keys {
			if m := key.overlaps[p.member](); !m.total {
				narrowing = append(narrowing, m)
			}
		}
	}
	own, err := p.pass(ctx, c, append(narrowing, src.filters...))
	if err != nil {
		return nil, err
	}
	a := p.inRows(own, s.len)
	if src.disjoint && p.shared < p.len {
		rows := a.rows
		a.cells, a.rows = alloc[int32](s.mem, len(rows))[:0], rows[:0]
		for at, row := range rows {
			if s.feeders[row] > 1 {
				a.cells, a.rows = append(a.cells, own.cells[at]), append(a.rows, row)
			}
		}
	}
	return a, nil
}

// extremes finds each row's Min or Max of a type that is not scalar among the parts' candidates.
func (s *scan) extremes(ctx context.Context, i int) (Column, error) {
	spec := s.view.schema.Measures[s.Aggregates[i].Measure]
	values := newCoder(s.mem)
	var found pairs
	for _, p := range s.parts {
		own, list, err := p.candidates(ctx, i, s.Aggregates[i].Measure)
		if err != nil {
			return Column{}, err
		}
		if p.rowOf != nil {
			translate(own.keys, p.rowOf)
		}
		values.recoder(list).recode(own.items)
		found.append(s.mem, own)
	}
	byRow := lists{}.extend(s.mem, s.len, found)
	if byRow.dedupe(s.mem, values.len()); s.join != nil {
		byRow = lists{}.extend(s.mem, s.join.len, s.join.spread(s.mem, i, byRow))
		byRow.dedupe(s.mem, values.len())
	}

	// Only values that have a rival are ranked.
	var rivals []int32
	place := alloc[int32](s.mem, values.len()) // among the rivals, plus one
	for row := range byRow.len() {
		for _, code := range byRow.at(row) {
			if len(byRow.at(row)) > 1 && place[code] == 0 {
				rivals = append(grow(s.mem, rivals, 1), code)
				place[code] = int32(len(rivals))
			}
		}
	}
	rival := func(i int) []byte { return values.value(int(rivals[i])) }
	order, err := orderValues(ctx, s.mem, spec.Field, s.view.schema.Fields[spec.Field], len(rivals), rival, s.Rank)
	if err != nil {
		return Column{}, err
	}
	better := order.preferring(spec.Op)
	best := alloc[int32](s.mem, byRow.len())
	fill(best, values.codeOf(nil))
	for row := range best {
		if codes := byRow.at(row); len(codes) > 0 {
			best[row] = slices.MaxFunc(codes, func(a, b int32) int { return better(place[a]-1, place[b]-1) })
		}
	}
	return new(packValues(s.mem, values.len(), values.value)).column(best), nil
}

// candidates pairs rows with the indexes, in a list, of the values that may be their Min or Max.
func (s *partScan) candidates(ctx context.Context, aggregate, index int) (found pairs, list *valueList, err error) {
	m := &s.dir.Measures[index]
	if m.unranked != nil {
		p, err := s.sourcePass(ctx, aggregate)
		if err != nil {
			return pairs{}, nil, err
		}
		for i, cell := range p.cells {
			found.addAll(s.mem, p.rows[i], m.unranked.at(int(cell)))
		}
		return found, m.unranked.values(), nil
	}
	t, err := s.measureTotals(ctx, aggregate, index)
	if err != nil {
		return pairs{}, nil, err
	}
	return t.winners(s.mem), &m.Values, nil
}
