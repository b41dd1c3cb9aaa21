package cubestore

import (
	"context"
	"slices"
)

// A source is where one aggregate is read.
type source struct {
	*cuboid
	disjoint bool    // no two cells of a row share an id
	sets     *cuboid // for what stored counts cannot answer; nil if there can be no such thing
	split    []stint // for a distinct count that reads spans in place of some of the cuboid's days
	filters  []*partMapping
	dims     DimSet // that it needs
	fixed    DimSet // that have one value in each of its rows
}

// A partScan is one member's share of a scan. Its aggregates may come from different cuboids, which all yield
// the same rows.
type partScan struct {
	dir           *directory
	member        int
	mem           *arena
	filters, keys []*partMapping
	sieve         sieve  // of both
	fixed         DimSet // that have one value in each row
	sources       []source
	lead          *cuboid // the one that defines the rows

	numbers *numbering // of rows by their groups
	len     int
	zeros   []int64 // the totals of any lane that has nothing else
	passes  []*pass // if there are keys, the first is that of the lead

	rowOf  []int32 // the result's row for each of these, if several parts are scanned
	shared int     // how many of those another part has too
}

// A pass is the cells of one cuboid that reach the aggregates with certain filters.
type pass struct {
	assignment
	filters []*partMapping
	lanes   [][]int64 // those merged so far
}

// forMember returns what mappings mean for a member, with room for one more.
func forMember(member int, mappings []*Mapping) []*partMapping {
	if len(mappings) == 0 {
		return nil
	}
	own := make([]*partMapping, len(mappings), len(mappings)+1)
	for i, m := range mappings {
		own[i] = m.members[member]
	}
	return own
}

// chooseSources decides which cuboids to read. The aggregates from an index on may need their sets even where
// stored counts add up.
func (s *partScan) chooseSources(aggregates []Aggregate, setsFrom int) {
	d := s.dir
	var used DimSet
	used, s.fixed = filterDims(s.filters)
	for _, m := range s.keys {
		used, s.fixed = used|m.tuples.dims, s.fixed|m.fixedAsKey
	}
	s.sources = make([]source, len(aggregates))
	s.sieve = sieve{d, slices.Concat(s.filters, s.keys)}
	for i, a := range aggregates {
		src := &s.sources[i]
		src.filters = forMember(s.member, a.Filters)
		dims, fixed := filterDims(src.filters)
		src.dims, src.fixed = used|dims, s.fixed|fixed
		if a.Measure != Rows && d.Measures[a.Measure].Op == Distinct {
			space := s.space(a)
			if src.cuboid, src.disjoint = s.sieve.forCounts(space, src.dims, src.fixed); i >= setsFrom {
				src.sets = s.sieve.forSets(space, src.dims)
			}
			if !src.disjoint {
				src.split = s.chooseSplit(src, space)
			}
		} else {
			src.cuboid = s.sieve.forTotals(src.dims)
		}
		// A split has no use for a pass over all of its days.
		if src.split == nil && (s.lead == nil || src.Cells < s.lead.Cells) {
			s.lead = src.cuboid
		}
	}
	if s.lead == nil {
		s.lead = s.sieve.forTotals(used)
	}
}

// space returns the ids of a Distinct aggregate.
func (s *partScan) space(a Aggregate) int { return s.dir.Measures[a.Measure].Space }

// filterDims returns the dimensions that the filters test, and those of which they let one value through.
func filterDims(filters []*partMapping) (dims, fixed DimSet) {
	for _, m := range filters {
		if !m.total {
			dims, fixed = dims|m.tuples.dims, fixed|m.fixedAsFilter
		}
	}
	return dims, fixed
}

func (s *partScan) widest() *cuboid {
	widest := s.lead
	for _, src := range s.sources {
		for _, c := range [...]*cuboid{src.cuboid, src.sets} {
			if c != nil && c.Cells > widest.Cells {
				widest = c
			}
		}
	}
	return widest
}

// findRows makes the first pass, and returns the first of its cells in each row. Codes follow the order of the
// input, so that cell tends to have the values that were seen first.
func (s *partScan) findRows(ctx context.Context) (examples []int32, err error) {
	if len(s.keys) == 0 {
		s.len = 1
		return nil, nil
	}
	p, err := s.selectCells(ctx, s.lead, nil)
	if err != nil {
		return nil, err
	}
	if s.dir.closure(s.fixed).covers(s.lead.Dims) {
		if s.len = len(p.cells); s.len > maxGroups {
			return nil, ErrTooLarge
		}
		countUp(p.rows, 0)
		examples, p.oneToOne = p.cells, true
	} else {
		if err := s.numberRows(ctx); err != nil {
			return nil, err
		}
		s.len, examples = s.numbers.len(), s.numbers.firsts
		translate(examples, p.cells)
	}
	p.len = s.len
	return examples, nil
}

func (s *partScan) numberRows(ctx context.Context) (err error) {
	s.numbers, err = number(ctx, s.mem, s.passes[0].rows, s.keyParts(s.passes[0]), maxGroups)
	return err
}

// selectCells starts a pass with those of the query's cells of a cuboid that pass more filters, but not their rows.
func (s *partScan) selectCells(ctx context.Context, c *cuboid, filters []*partMapping) (*pass, error) {
	cells, err := s.dir.selectCells(ctx, s.mem, c, append(slices.Clip(s.sieve.mappings), filters...))
	p := &pass{assignment: assignment{cuboid: c, mem: s.mem, cells: cells, rows: borrow[int32](s.mem, len(cells)), len: s.len}, filters: filters}
	s.passes = append(s.passes, p)
	return p, err
}

func (s *partScan) keyParts(p *pass) []keyPart {
	parts := make([]keyPart, len(s.keys))
	for i, m := range s.keys {
		parts[i] = m.key(p.cuboid, p.cells)
	}
	return parts
}

// pass returns the pass over a cuboid under more filters, making it if it is the first to ask.
func (s *partScan) pass(ctx context.Context, c *cuboid, filters []*partMapping) (*pass, error) {
	for _, p := range s.passes {
		if p.cuboid == c && slices.Equal(p.filters, filters) {
			return p, nil
		}
	}
	p, err := s.selectCells(ctx, c, filters)
	if err != nil || len(s.keys) == 0 {
		clear(p.rows)
		return p, err
	}
	if s.numbers == nil {
		if err := s.numberRows(ctx); err != nil {
			return nil, err
		}
	}
	parts := s.keyParts(p)
	return p, shards(ctx, workers(), len(p.cells), func(_, lo, hi int) { s.numbers.find(p.rows[lo:hi], parts, lo) })
}

// release gives back what only the scan itself needs.
func (s *partScan) release() {
	for _, p := range s.passes {
		giveBack(s.mem, p.cells)
		giveBack(s.mem, p.rows)
	}
	if s.numbers != nil {
		s.numbers.release()
	}
}

// inRows returns a pass in terms of the scan's rows, which are so many.
func (s *partScan) inRows(p *pass, rows int) *assignment {
	a := p.assignment
	if s.rowOf != nil {
		a.rows, a.len, a.oneToOne = pick(s.mem, s.rowOf, a.rows), rows, false
	}
	return &a
}

// sourcePass returns the pass from which an aggregate is read.
func (s *partScan) sourcePass(ctx context.Context, aggregate int) (*pass, error) {
	return s.pass(ctx, s.sources[aggregate].cuboid, s.sources[aggregate].filters)
}

// totals returns the totals of the given lanes in each row, as an aggregate sees them.
func (s *partScan) totals(ctx context.Context, aggregate int, lanes []int) (totals [][]int64, err error) {
	p, err := s.sourcePass(ctx, aggregate)
	if err != nil {
		return nil, err
	}
	if p.lanes == nil {
		p.lanes = make([][]int64, len(s.dir.Lanes))
	}
	totals = make([][]int64, len(lanes))
	for i, lane := range lanes {
		switch c := &p.Lanes[lane]; {
		case p.lanes[lane] != nil:
		case c.Bits == 0 && c.Base == 0:
			if s.zeros == nil {
				s.zeros = alloc[int64](s.mem, s.len)
			}
			p.lanes[lane] = s.zeros
		default:
			if p.lanes[lane], err = p.merge(ctx, c, s.dir.Lanes[lane]); err != nil {
				return nil, err
			}
		}
		totals[i] = p.lanes[lane]
	}
	return totals, nil
}

// measureTotals returns the totals of a measure other than Distinct in each row.
func (s *partScan) measureTotals(ctx context.Context, aggregate, index int) (totals, error) {
	m := &s.dir.Measures[index]
	all, err := s.totals(ctx, aggregate, m.allLanes())
	if err != nil {
		return totals{}, err
	}
	return m.totals(all), nil
}
