package cubestore

import (
	"context"
	"fmt"
	"slices"
)

// ScanSets is [View.Scan] that also returns each row's ids of a Distinct measure.
func (v *View) ScanSets(ctx context.Context, q Query, of Aggregate) (r *Result, sets *Sets, err error) {
	last := len(q.Aggregates)
	q.Aggregates = append(slices.Clip(q.Aggregates), of)
	if err := v.check(q); err != nil {
		return nil, nil, err
	}
	if of.Measure == Rows || v.schema.Measures[of.Measure].Op != Distinct {
		return nil, nil, fmt.Errorf("cubestore: measure %d has no sets", of.Measure)
	}
	s, r := v.planScan(q, last), &Result{}
	err = guard(func() error {
		defer s.release()
		if err := s.run(ctx, r); err != nil {
			return err
		}
		if sets, err = s.sets(ctx, last); err != nil {
			return err
		}
		if s.join != nil {
			sets = sets.unite(s.join.sources(s.mem, last, s.len))
		}
		return s.findNulls(ctx, last, sets.nulls)
	})
	if err != nil {
		return nil, nil, err
	}
	return r, sets, nil
}

// sets returns an aggregate's ids in each scanned row, without NULL.
func (s *scan) sets(ctx context.Context, i int) (*Sets, error) {
	sets := &Sets{nulls: alloc[bool](s.mem, s.len), memory: s.Memory}
	for _, p := range s.parts {
		src, space := p.sources[i], p.space(s.Aggregates[i])
		domain := s.view.domain(&s.view.members[p.member], p.dir.Spaces[space])
		all, err := p.setCells(ctx, src, s.len)
		if err != nil {
			return nil, err
		}
		for _, a := range all {
			cells := lists{}.extend(s.mem, s.len, pairs{a.rows, a.cells})
			disjoint := src.split == nil && p.dir.separate(space, src.fixed).covers(a.Dims)
			sets.stored = append(sets.stored, &storedSets{p.dir.setReader(a.cuboid, space), domain, cells, disjoint})
		}
	}
	return sets, nil
}

// findNulls marks the rows of the result in which a Distinct aggregate meets NULL.
func (s *scan) findNulls(ctx context.Context, i int, nulls []bool) error {
	counts := alloc[int64](s.mem, s.len)
	for _, p := range s.parts {
		src := p.sources[i]
		c, lane := p.sieve.forTotals(src.dims), p.dir.Measures[s.Aggregates[i].Measure].Nulls
		if c.Lanes[lane].Bits == 0 && c.Lanes[lane].Base == 0 {
			continue
		}
		cells, err := p.pass(ctx, c, src.filters)
		if err != nil {
			return err
		}
		own, err := p.inRows(cells, s.len).merge(ctx, &c.Lanes[lane], mergeAdd)
		if err != nil {
			return err
		}
		for row, n := range own {
			counts[row] += n
		}
	}
	if s.join != nil {
		counts = s.join.count(s.mem, s.join.linksOf(s.mem, i), counts)
	}
	for row, n := range counts {
		nulls[row] = n > 0
	}
	return nil
}

// countJoined counts the distinct ids in each row of a join.
func (s *scan) countJoined(ctx context.Context, i int) ([]int64, error) {
	sources, single := s.join.sources(s.mem, i, s.len), true
	for row := range sources.len() {
		single = single && len(sources.at(row)) <= 1
	}
	if !single && !s.separates(i, s.traced.base.dims) {
		sets, err := s.sets(ctx, i)
		if err != nil {
			return nil, err
		}
		return sets.unite(sources).Counts(ctx)
	}
	scanned, err := s.countDistinct(ctx, i)
	if err != nil {
		return nil, err
	}
	counts := alloc[int64](s.mem, sources.len())
	for row := range counts {
		for _, from := range sources.at(row) {
			counts[row] += scanned[from]
		}
	}
	return counts, nil
}

// separates reports whether cells that differ in any of some dimensions share none of an aggregate's ids.
func (s *scan) separates(i int, dims DimSet) bool {
	if len(s.parts) != 1 {
		return false
	}
	p := s.parts[0]
	return p.dir.Spaces[p.space(s.Aggregates[i])].Additive.covers(dims)
}
