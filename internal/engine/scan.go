package engine

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A scan answers one block from its cube: one query of the store for each grouping set and detail.
type scan struct {
	block    *rewrite.Block
	view     *registry.View
	segments segmentCount
	base     cubestore.Query // what every query of the scan has
	mappings map[*rewrite.Mapping]*cubestore.Mapping
	joined   *joined
	buckets  *buckets
	// regrouped is for a view with stand-ins for buckets.
	regrouped *cubestore.Mapping

	sets    []*cubestore.Result
	details [][]*cubestore.Result // by detail, then set
}

func (a *attempt) newScan(ctx context.Context, b *rewrite.Block) (*scan, error) {
	cube := a.cubes.of(b.Cube)
	s := &scan{block: b, view: a.covers[cube].View, mappings: map[*rewrite.Mapping]*cubestore.Mapping{}}
	s.base = cubestore.Query{Rank: registry.Ranker(b.Cube, a.apply), Memory: a.session.engine.Memory}
	a.scanning = cube
	for _, g := range b.Guards { // before any of the cube's values enters the session
		if err := a.evaluate(ctx, s, []*rewrite.Mapping{g.Mapping}); err != nil {
			return nil, err
		}
		if s.mappings[g.Mapping].Groups() == 0 {
			return nil, refused{g.Otherwise}
		}
	}
	if b.Buckets != nil {
		if err := a.findCuts(ctx, s); err != nil {
			return nil, err
		}
	}
	if err := a.complete(ctx, s); err != nil {
		return nil, err
	}
	all := b.Mappings()
	err := a.evaluate(ctx, s, slices.DeleteFunc(slices.Clone(all), func(m *rewrite.Mapping) bool { return slices.ContainsFunc(m.Dims, rewrite.IsJoined) }))
	if err == nil && b.Join != nil {
		if err = a.join(ctx, s); err == nil {
			err = a.evaluate(ctx, s, all)
		}
	}
	if err != nil {
		return nil, err
	}
	if refusal := s.judge(); refusal != nil {
		return nil, refused{refusal}
	}
	s.base.Filters, a.scans[b], a.scanning = s.filters(), s, cube
	if b.Repeats != nil {
		return s, s.refuseRepeats(ctx)
	}
	return s, nil
}

// judge refuses a block on what its mappings have shown.
func (s *scan) judge() *rewrite.Refusal {
	b := s.block
	for _, pair := range b.Twins {
		if s.mappings[b.Keys[pair[0]]].Groups() == s.mappings[b.Keys[pair[1]]].Groups() {
			return rewrite.Refuse(rewrite.UnsupportedSQL, "two keys of the grouping sets may be one expression")
		}
	}
	if slices.ContainsFunc(b.Foldable, func(key int) bool { return s.mappings[b.Keys[key]].Groups() == 1 }) {
		return rewrite.Refuse(rewrite.UnsupportedSQL, "a key of the grouping sets may be a constant")
	}
	return nil
}

// filters returns those that have been evaluated so far.
func (s *scan) filters() []*cubestore.Mapping {
	return slices.DeleteFunc(append(s.resolve(s.block.Filters), s.regrouped), func(m *cubestore.Mapping) bool { return m == nil })
}

func dimSet(b *rewrite.Block, dims []int) cubestore.DimSet { return registry.DimSet(b.Own(dims)) }

// apply runs a query of the store's own in the session.
func (a *attempt) apply(_ context.Context, query string, paramType uint32, param []byte) ([]byte, error) {
	r := a.link.run(statement{query, packTypes([]uint32{paramType}), a.findings.digest},
		pgproto3.Bind{Parameters: [][]byte{param}, ParameterFormatCodes: binaryFormat, ResultFormatCodes: binaryFormat})
	if err := a.link.wait(); err != nil {
		return nil, err
	}
	return r.rows[0][0], nil
}

func (s *scan) resolve(mappings []*rewrite.Mapping) []*cubestore.Mapping {
	out := make([]*cubestore.Mapping, len(mappings))
	for i, m := range mappings {
		out[i] = s.mappings[m]
	}
	return out
}

func storeMeasure(measure int) int {
	if measure == rewrite.CountRows {
		return cubestore.Rows
	}
	return measure
}

func (s *scan) query(set []int) cubestore.Query {
	q := s.base
	for _, key := range set {
		q.Keys = append(q.Keys, s.mappings[s.block.Keys[key]])
	}
	for _, stored := range s.block.Stored {
		q.Aggregates = append(q.Aggregates, cubestore.Aggregate{Measure: storeMeasure(stored.Measure), Filters: s.resolve(stored.Filters)})
	}
	return q
}

func (s *scan) detailQuery(set []int, d rewrite.Detail) (cubestore.Query, error) {
	q := s.query(set)
	tuples, err := s.tuples(d.Dims)
	if err != nil {
		return q, err
	}
	q.Keys, q.Aggregates = append(q.Keys, tuples.Identity()), nil
	for _, measure := range d.Counts {
		q.Aggregates = append(q.Aggregates, cubestore.Aggregate{Measure: storeMeasure(measure)})
	}
	return q, nil
}

// maxRows bounds a block's rows over all its grouping sets and details.
const maxRows = 20_000_000

func (s *scan) run(ctx context.Context) error {
	rows := 0
	scan := func(into *[]*cubestore.Result, q cubestore.Query) error {
		r, err := s.view.Scan(ctx, q)
		if err != nil {
			return err
		}
		if rows += r.Len; rows > maxRows {
			return cubestore.ErrTooLarge
		}
		*into = append(*into, r)
		return nil
	}
	s.details = make([][]*cubestore.Result, len(s.block.Details))
	for _, set := range s.block.Sets {
		if err := scan(&s.sets, s.query(set)); err != nil {
			return err
		}
		for i, d := range s.block.Details {
			q, err := s.detailQuery(set, d)
			if err == nil {
				err = scan(&s.details[i], q)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func rowsOf(results []*cubestore.Result) (n int) {
	for _, r := range results {
		n += r.Len
	}
	return n
}

// widest returns the largest cuboid that the scan has read, or would read.
func (s *scan) widest() cubestore.CuboidInfo {
	var read []cubestore.CuboidInfo
	for _, r := range slices.Concat(s.sets, slices.Concat(s.details...)) {
		read = append(read, r.Cuboid)
	}
	for _, set := range s.block.Sets[len(s.sets):] {
		read = append(read, s.view.Choose(s.query(set)))
		for _, d := range s.block.Details {
			if q, err := s.detailQuery(set, d); err == nil {
				read = append(read, s.view.Choose(q))
			}
		}
	}
	return slices.MaxFunc(read, func(a, b cubestore.CuboidInfo) int { return a.Cells - b.Cells })
}

// array returns one column of the scan's rows, set after set.
func (s *scan) array(p rewrite.Param) []byte {
	results := s.sets
	if p.Part >= rewrite.DetailRows {
		results = s.details[p.Detail]
	}
	array, first := pgarray.Header(p.Type.Carrier().OID, rowsOf(results)), 0
	for i, r := range results {
		array = s.appendSet(array, p, i, r, first)
		first += s.sets[i].Len
	}
	return array
}

// appendSet appends the part of a column that one grouping set gives. first is the number of the set's first row.
func (s *scan) appendSet(array []byte, p rewrite.Param, set int, r *cubestore.Result, first int) []byte {
	keys := s.block.Sets[set]
	switch p.Part {
	case rewrite.StoredValues, rewrite.DetailCounts:
		return r.Aggregate(p.Index).AppendTo(array)
	case rewrite.DetailValues:
		return s.appendValues(array, p.Index, r.Dimension, r.Expanded)
	case rewrite.KeyValues:
		if slices.ContainsFunc(keys, func(key int) bool { return slices.Contains(s.block.Keys[key].Dims, p.Index) }) {
			return s.appendValues(array, p.Index, r.Dimension, r.Expanded)
		}
		for range r.Len {
			array = pgarray.AppendNull(array)
		}
	case rewrite.SetNumbers:
		for range r.Len {
			array = pgarray.AppendInt(array, set+1)
		}
	case rewrite.RowNumbers:
		for row := range r.Len {
			array = pgarray.AppendInt(array, first+row)
		}
	case rewrite.DetailRows:
		owners := make(map[string]int, s.sets[set].Len)
		eachGroup(s.sets[set], len(keys), func(row int, groups []byte) { owners[string(groups)] = first + row })
		eachGroup(r, len(keys), func(_ int, groups []byte) { array = pgarray.AppendInt(array, owners[string(groups)]) })
	case rewrite.TupleValues, rewrite.HeldValues:
	}
	return array
}

// eachGroup visits the rows of r with their groups under its first n keys.
func eachGroup(r *cubestore.Result, n int, visit func(row int, groups []byte)) {
	columns := make([][]int32, n)
	for key := range columns {
		columns[key] = r.Group(key)
	}
	var groups []byte
	for row := range r.Len {
		groups = groups[:0]
		for _, column := range columns {
			groups = binary.AppendVarint(groups, int64(column[row]))
		}
		visit(row, groups)
	}
}
