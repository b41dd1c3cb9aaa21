package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// buckets is what a scan knows of the time buckets behind a block's raw time.
type buckets struct {
	*rewrite.Buckets
	bounds *registry.Bounds
	// cut is those whose rows must be read upstream, in order.
	cut []registry.Bucket
	// whole is how many others the block may use. The rows are theirs, and those of the cut ones by cause.
	whole                          int
	wholeRows, edgeRows, splitRows int64
	// standIns are made-up values of the dimension. Each stands for rows read
	// upstream that share a bucket, and on which the block's expressions agree.
	standIns map[string]*registry.Bucket
}

// findCuts sorts the buckets of the scan's view.
func (a *attempt) findCuts(ctx context.Context, s *scan) (err error) {
	b := &buckets{Buckets: s.block.Buckets}
	if b.bounds, err = s.view.Bounds(ctx, b.Buckets); err != nil {
		return err
	}
	s.buckets = b
	own := filterOn(s.block, b.Dim)
	filters := []*rewrite.Mapping{b.Range, b.Edges, b.Splits, own}
	if err := a.evaluate(ctx, s, filters); err != nil {
		return err
	}
	passed := make([][]bool, len(filters))
	for i, m := range filters {
		if passed[i], err = s.tuplesPassing(ctx, m, b.Dim); err != nil {
			return err
		}
	}
	inRange, edge, split, allowed := passed[0], passed[1], passed[2], passed[3]
	splits := 0
	for i, bucket := range b.bounds.Buckets {
		switch {
		case own != nil && !allowed[i], b.Range != nil && !edge[i] && !inRange[i]:
		case split[i]:
			b.cut, b.splitRows, splits = append(b.cut, bucket), b.splitRows+bucket.Rows, splits+1
		case edge[i]:
			b.cut, b.edgeRows = append(b.cut, bucket), b.edgeRows+bucket.Rows
		default:
			b.whole, b.wholeRows = b.whole+1, b.wholeRows+bucket.Rows
		}
	}
	if len(b.cut) > 2 && (splits > b.whole || b.whole == 0) || len(b.cut) > 0 && b.whole == 0 && b.edgeRows+b.splitRows > hybridFloor {
		return refused{b.tooCoarse(s.block.Cube)}
	}
	slices.SortFunc(b.cut, func(x, y registry.Bucket) int {
		return cmp.Compare(pgarray.Signed(x.Earliest), pgarray.Signed(y.Earliest))
	})
	return nil
}

// tuplesPassing says which of one dimension's tuples a filter on it keeps. A nil one keeps none.
func (s *scan) tuplesPassing(ctx context.Context, m *rewrite.Mapping, dim int) ([]bool, error) {
	tuples, err := s.tuples([]int{dim})
	if err != nil {
		return nil, err
	}
	passed := make([]bool, tuples.Len())
	if m == nil || s.mappings[m].Groups() == 0 {
		return passed, nil
	}
	present, err := s.present(ctx, tuples, s.mappings[m])
	for _, tuple := range present {
		passed[tuple] = true
	}
	return passed, err
}

func (b *buckets) tooCoarse(cube *rewrite.Cube) *rewrite.Refusal {
	return rewrite.Refuse(coarseBuckets, "the query cuts through most of the values of %s in cube %s", cube.Dimensions[b.Dim], cube.Name).
		WithHint("Give %s a finer time bucket, or one in the session's time zone.", cube.Name)
}

// filterOn returns a block's filter on one dimension alone, or nil.
func filterOn(b *rewrite.Block, dim int) *rewrite.Mapping {
	for _, m := range b.Filters {
		if slices.Equal(m.Dims, []int{dim}) {
			return m
		}
	}
	return nil
}

func appendInstant(out []byte, n int64, typ rewrite.Type) []byte {
	if typ.OID == pgtype.DateOID {
		return binary.BigEndian.AppendUint32(out, uint32(max(min(n, math.MaxInt32), math.MinInt32))) //nolint:gosec // two's complement
	}
	return binary.BigEndian.AppendUint64(out, uint64(n)) //nolint:gosec // two's complement
}

// inRange returns those of some segments, each a bucket that the view lacks, that the block's range may
// reach. Their rows lie between those of the nearest buckets that the view has.
func (a *attempt) inRange(ctx context.Context, b *buckets, missing []catalog.Segment) ([]catalog.Segment, error) {
	known := slices.DeleteFunc(slices.Clone(b.bounds.Buckets), func(k registry.Bucket) bool { return k.Value == nil })
	slices.SortFunc(known, func(x, y registry.Bucket) int { return cmp.Compare(pgarray.Signed(x.Value), pgarray.Signed(y.Value)) })
	slack := int64(b.Slack)
	if b.Type.OID != pgtype.DateOID {
		slack *= 24 * 60 * 60 * 1e6
	}
	ends := map[int][]byte{rewrite.Earliest: pgarray.Header(b.Type.OID, len(missing)), rewrite.Latest: pgarray.Header(b.Type.OID, len(missing))}
	for _, segment := range missing {
		var earliest, latest []byte
		if segment.Key != catalog.NullKey {
			next, _ := slices.BinarySearchFunc(known, pgarray.Signed([]byte(segment.Key)), func(k registry.Bucket, key int64) int { return cmp.Compare(pgarray.Signed(k.Value), key) })
			from, to := int64(math.MinInt64), int64(math.MaxInt64)
			if next > 0 && isFinite(known[next-1].Latest) {
				from = pgarray.Signed(known[next-1].Latest) - slack
			}
			if next < len(known) && isFinite(known[next].Earliest) {
				to = pgarray.Signed(known[next].Earliest) + slack
			}
			earliest, latest = appendInstant(nil, from, b.Type), appendInstant(nil, to, b.Type)
		}
		ends[rewrite.Earliest], ends[rewrite.Latest] = pgarray.AppendNullable(ends[rewrite.Earliest], earliest), pgarray.AppendNullable(ends[rewrite.Latest], latest)
	}
	passed, err := a.passing(ctx, len(missing), func(p rewrite.Param) []byte { return ends[p.Index] }, b.Range, b.Edges)
	if err != nil {
		return nil, err
	}
	return passedOf(missing, passed), nil
}

func isFinite(value []byte) bool {
	n, limit := pgarray.Signed(value), int64(math.MaxInt64)>>(64-8*len(value))
	return -limit < n && n < limit
}

// spans returns the ends of a few ranges of time that hold the cut buckets: the first, the last, and all between.
func (b *buckets) spans() [][]byte {
	n := len(b.cut)
	groups := slices.Collect(slices.Chunk(b.cut, 1))
	if n > rewrite.MaxSpans {
		groups = [][]registry.Bucket{b.cut[:1], b.cut[1 : n-1], b.cut[n-1:]}
	}
	var ends [][]byte
	for _, group := range groups {
		last := slices.MaxFunc(group, func(x, y registry.Bucket) int { return cmp.Compare(pgarray.Signed(x.Latest), pgarray.Signed(y.Latest)) })
		ends = append(ends, group[0].Earliest, last.Latest)
	}
	return ends
}

// classify returns a function that gives each row of a Live query to add, with a stand-in for its bucket.
func (b *buckets) classify(live *rewrite.Live, typ rewrite.Type, add func(row []byte) error) func(row []byte) error {
	b.standIns = map[string]*registry.Bucket{}
	classes, field, next := map[string][]byte{}, slices.Index(live.Fields, b.Dim), int64(math.MaxInt32)
	var row pgproto3.DataRow
	var class, out []byte
	return func(body []byte) error {
		if err := row.Decode(body); err != nil {
			return err
		}
		values, time := row.Values[:len(live.Fields)], row.Values[len(live.Fields)]
		class = pgarray.AppendNullable(class[:0], values[field])
		for _, step := range row.Values[len(live.Fields)+1:] {
			class = pgarray.AppendNullable(class, step)
		}
		standIn, ok := classes[string(class)]
		if !ok {
			for ; standIn == nil || b.bounds.ByValue[string(standIn)] != nil; next-- {
				standIn = appendInstant(nil, next, typ)
			}
			if classes[string(class)] = standIn; len(classes) > cubestore.MaxTuples {
				return cubestore.ErrTooLarge
			}
			b.standIns[string(standIn)] = &registry.Bucket{Value: slices.Clone(values[field]), Earliest: slices.Clone(time), Latest: slices.Clone(time)}
		}
		if rows := b.standIns[string(standIn)]; rows.Earliest != nil && time != nil && pgarray.Signed(time) < pgarray.Signed(rows.Earliest) {
			copy(rows.Earliest, time)
		} else if time != nil && rows.Latest != nil && pgarray.Signed(time) > pgarray.Signed(rows.Latest) {
			copy(rows.Latest, time)
		}
		values[field] = standIn
		out = binary.BigEndian.AppendUint16(out[:0], uint16(len(values))) //nolint:gosec // no more than came
		for _, value := range values {
			out = pgarray.AppendNullable(out, value)
		}
		return add(out)
	}
}

// of returns the bucket that a value of the dimension is, or stands in for.
func (b *buckets) of(value []byte) *registry.Bucket {
	if standIn := b.standIns[string(value)]; standIn != nil {
		return standIn
	}
	return b.bounds.ByValue[string(value)]
}

// appendValues appends the bucket itself, the Earliest or the Latest for each value of the dimension.
func (b *buckets) appendValues(array []byte, dim int, column cubestore.Column) []byte {
	for value := range pgarray.Elements(column.AppendTo(nil)) {
		switch bucket := b.of(value); {
		case value == nil:
			array = pgarray.AppendNull(array)
		case dim == rewrite.Earliest:
			array = pgarray.AppendNullable(array, bucket.Earliest)
		case dim == rewrite.Latest:
			array = pgarray.AppendNullable(array, bucket.Latest)
		default:
			array = pgarray.AppendNullable(array, bucket.Value)
		}
	}
	return array
}

// regroup returns the mapping that puts the stand-ins with their buckets, and leaves out the cube's own cells of those that are cut.
func (b *buckets) regroup(tuples *cubestore.Tuples) *cubestore.Mapping {
	groups, numbers, cut := make([]int32, 0, tuples.Len()), map[string]int32{}, map[string]bool{}
	for _, bucket := range b.cut {
		cut[string(bucket.Value)] = true
	}
	for value := range pgarray.Elements(tuples.Column(b.Dim).AppendTo(nil)) {
		if cut[string(value)] {
			groups = append(groups, -1)
			continue
		}
		name := string(b.of(value).Value)
		if _, ok := numbers[name]; !ok {
			numbers[name] = int32(len(numbers)) //nolint:gosec // there are no more groups than tuples
		}
		groups = append(groups, numbers[name])
	}
	return tuples.Map(groups)
}
