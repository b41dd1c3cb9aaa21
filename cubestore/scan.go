package cubestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Rows is the Measure of an [Aggregate] that counts rows.
const Rows = -1

// maxGroups is the most rows that a result can have.
const maxGroups = 20_000_000

// Aggregate asks for a measure, over only the cells that every one of its filters sends somewhere.
type Aggregate struct {
	Measure int
	Filters []*Mapping
}

// Query is one grouping set. It covers the cells that every filter and every key sends somewhere, and has a
// row for each combination of the keys' groups among them. Several mappings may use the same dimension.
type Query struct {
	Filters, Keys []*Mapping
	Aggregates    []Aggregate
	// Rank decides between the candidates that several parts, or a delta, have for the Min or Max of a Bytes or
	// Opaque field. It is called on Scan's goroutine, and only with values from cells that pass the filters.
	Rank Rank
	// Memory is how many bytes the scan may take for its arrays, or 0 for no limit.
	Memory int64
}

// A scan is one run of a query.
type scan struct {
	Query
	view    *View
	mem     *arena
	columns int         // how many of the aggregates the result has; the rest are wanted as sets
	parts   []*partScan // of the members that the mappings do not rule out
	len     int
	feeders []int32 // how many parts have each row, unless just one is scanned

	traced *expansion // if the result or the join needs a tuple of it for each row
	join   *join      // that makes the result's rows from these; nil if they are the same
}

// rowKeys tell rows apart.
type rowKeys struct {
	groups [][]int32 // by key
	// The rest is of one cell of each row.
	codes    [][]int32 // by dimension of the keys
	tuples   []int32   // of a traced expansion's base
	expanded []int32
}

func (v *View) newScan(q Query) *scan { return v.planScan(q, len(q.Aggregates)) }

// planScan returns a scan that can give the sets of the aggregates from an index on.
func (v *View) planScan(q Query, setsFrom int) *scan {
	s := &scan{Query: q, view: v, mem: limitedArena(q.Memory), columns: setsFrom}
	if e := q.expansion(); e != nil {
		if s.Query, s.join = e.lower(q); s.join != nil || slices.ContainsFunc(q.Keys, (*Mapping).isExpanded) {
			s.traced = e
		}
		q = s.Query
	}
	for i, m := range v.members {
		empty := func(m *Mapping) bool { return m.members[i].empty }
		if slices.ContainsFunc(q.Filters, empty) || slices.ContainsFunc(q.Keys, empty) {
			continue
		}
		p := &partScan{dir: m.dir, member: i, mem: s.mem, filters: forMember(i, q.Filters), keys: forMember(i, q.Keys)}
		if m.visible != nil {
			p.filters = append(p.filters, m.visible)
		}
		s.parts = append(s.parts, p)
	}
	overlapping := len(s.parts) > 1 && !slices.ContainsFunc(q.Keys, func(m *Mapping) bool { return m.overlaps == nil })
	if overlapping || s.join != nil {
		setsFrom = 0
	}
	for _, p := range s.parts {
		p.chooseSources(q.Aggregates, setsFrom)
	}
	return s
}

func (s *scan) widest() (widest CuboidInfo) {
	for _, p := range s.parts {
		if c := p.widest(); c.Cells > widest.Cells {
			widest = c.info
		}
	}
	return widest
}

// Choose returns the cuboid that Scan would read for a valid query: the largest if there are several, and the
// zero value if the mappings rule out every part.
func (v *View) Choose(q Query) CuboidInfo { return v.newScan(q).widest() }

// Scan answers a query. It returns [ErrInexact] if an aggregate cannot be trusted to equal Postgres's, and
// [ErrTooLarge] past q.Memory or 20 million rows.
func (v *View) Scan(ctx context.Context, q Query) (r *Result, err error) {
	if err := v.check(q); err != nil {
		return nil, err
	}
	r = &Result{}
	err = guard(func() error {
		s := v.newScan(q)
		defer s.release()
		return s.run(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s *scan) release() {
	for _, p := range s.parts {
		p.release()
	}
}

func (v *View) check(q Query) error {
	if slices.ContainsFunc(q.mappings(), func(m *Mapping) bool { return m == nil || m.tuples.view != v }) {
		return errors.New("cubestore: the query has a mapping that is not of this view")
	}
	for _, a := range q.Aggregates {
		if a.Measure == Rows {
			continue
		}
		if a.Measure < 0 || a.Measure >= len(v.schema.Measures) {
			return fmt.Errorf("cubestore: the cube has no measure %d", a.Measure)
		}
		m := v.schema.Measures[a.Measure]
		if v.delta != nil && !slices.Contains(v.delta.fields, m.Field) {
			return fmt.Errorf("cubestore: the delta lacks the field of measure %d", a.Measure)
		}
		if !v.schema.splittable(m) && (len(v.members) > 1 || v.delta != nil && v.delta.part.dir.Rows > 0) {
			return fmt.Errorf("%w: measure %d cannot be split between parts", ErrInexact, a.Measure)
		}
	}
	return q.checkExpansion()
}

func (s *scan) run(ctx context.Context, r *Result) (err error) {
	if err := s.findRows(ctx, r); err != nil {
		return err
	}
	r.Cuboid, r.aggregates = s.widest(), make([]Column, s.columns)
	for i := range r.aggregates {
		if r.aggregates[i], err = s.aggregate(ctx, i); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func keyDims(keys []*Mapping) (dims DimSet) {
	for _, m := range keys {
		dims |= m.tuples.dims
	}
	return dims
}

// findRows gives the result its rows, with their groups and the dimensions of one cell of each.
func (s *scan) findRows(ctx context.Context, r *Result) error {
	asked := s.Keys
	if s.join != nil {
		asked = s.join.asked.Keys
	}
	shown := keyDims(asked).Dims()
	keys, err := s.scanRows(ctx, shown)
	if err != nil {
		return err
	}
	switch r.Len = s.len; {
	case s.join != nil:
		if keys, err = s.join.link(ctx, s.mem, keys); err != nil {
			return err
		}
		if r.Len = s.join.len; slices.ContainsFunc(asked, (*Mapping).isExpanded) {
			r.expanded = keys.expanded
		}
	case s.traced != nil:
		r.expanded = pick(s.mem, s.traced.rowOf(), keys.tuples)
	}
	r.groups, r.dimensions = keys.groups, make(map[int]Column, len(shown))
	for i, dim := range shown {
		r.dimensions[dim] = s.view.dimensions[dim]().column(keys.codes[i])
	}
	return nil
}

func (s *scan) scanRows(ctx context.Context, shown []int) (rowKeys, error) {
	mappings := s.Keys
	if s.traced != nil {
		mappings = append(slices.Clip(mappings), s.traced.base.Identity())
	}
	// The mappings' groups and then the dimensions' codes, of all the parts' rows end to end.
	columns := make([][]int32, len(mappings)+len(shown))
	groups, codes := columns[:len(mappings)], columns[len(mappings):]
	for _, p := range s.parts {
		examples, err := p.findRows(ctx)
		if err != nil {
			return rowKeys{}, err
		}
		for i := range columns {
			columns[i] = grow(s.mem, columns[i], len(examples))[:len(columns[i])+len(examples)]
		}
		for i, m := range mappings {
			m.members[p.member].groupsOf(groups[i][s.len:], p.lead, examples)
		}
		for i, dim := range shown {
			gather(codes[i][s.len:], &p.lead.Codes[dim], examples)
			if err := p.dir.Dimensions[dim].Values.check(codes[i][s.len:]); err != nil {
				return rowKeys{}, err
			}
			s.view.dimensions[dim]().adopt(p.member, codes[i][s.len:])
		}
		s.len += p.len
	}
	if len(s.parts) != 1 {
		if err := s.mergeRows(ctx, columns); err != nil {
			return rowKeys{}, err
		}
	}
	keys := rowKeys{groups: groups[:len(s.Keys)], codes: codes}
	if s.traced != nil {
		keys.tuples = groups[len(s.Keys)]
	}
	return keys, nil
}

// mergeRows makes one row of those that have the same groups in different parts.
func (s *scan) mergeRows(ctx context.Context, columns [][]int32) error {
	keys := make([]keyPart, len(s.Keys))
	for i, m := range s.Keys {
		keys[i] = listedKey(m.len, columns[i])
	}
	rows := alloc[int32](s.mem, s.len)
	numbers, err := number(ctx, s.mem, rows, keys, maxGroups)
	if err != nil {
		return err
	}
	for i := range columns {
		columns[i] = pick(s.mem, columns[i], numbers.firsts)
	}
	if s.len = numbers.len(); len(s.Keys) == 0 {
		s.len = 1
	}
	s.feeders = alloc[int32](s.mem, s.len)
	for _, row := range rows {
		s.feeders[row]++
	}
	for _, p := range s.parts {
		p.rowOf, rows = rows[:p.len], rows[p.len:]
		for _, row := range p.rowOf {
			if s.feeders[row] > 1 {
				p.shared++
			}
		}
	}
	return nil
}
