package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

const (
	// searchFrom is how many values a dimension must have for a search to beat sending them all.
	searchFrom = 4096
	// samples is how many of them each round of a search sends.
	samples = 128
)

var (
	integerTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}
	textTypes    = []uint32{pgtype.TextOID, pgtype.VarcharOID}
	// rankedTypes are those whose order only Postgres knows.
	rankedTypes = append([]uint32{pgtype.BPCharOID, pgtype.NumericOID, pgtype.Float8OID}, textTypes...)
)

// keepsOrder reports whether a dimension's values compare with constants of some type as they do with each other.
func keepsOrder(dimension, constant uint32) bool {
	switch {
	case slices.Contains(integerTypes, constant):
		return slices.Contains(integerTypes, dimension) || dimension == pgtype.NumericOID
	case slices.Contains(textTypes, constant):
		return slices.Contains(textTypes, dimension) || dimension == pgtype.BPCharOID
	}
	return dimension == constant
}

// search returns the tuples that pass a filter, having sent Postgres few of the others. It is not ok if they must all be sent.
func (a *attempt) search(ctx context.Context, s *scan, m *rewrite.Mapping, tuples *cubestore.Tuples) (members []int32, ok bool, err error) {
	if m.Search == nil || tuples.Len() < searchFrom || s.regrouped != nil && m.Dims[0] == s.buckets.Dim {
		return nil, false, nil
	}
	search, typ := m.Search(), s.block.Cube.Fields[m.Dims[0]].Type.OID
	if search == nil || len(m.Uses.Relations) > 0 || a.hasUserCode(m.Uses.Names, a.findings.meanings.Implicit(false)) ||
		slices.ContainsFunc(m.Uses.Params, func(n int) bool { return !keepsOrder(typ, elementType(a.findings.types[n-1])) }) {
		return nil, false, nil
	}
	stored, err := s.view.Stored().Tuples(dimSet(s.block, m.Dims))
	if err != nil {
		return nil, false, err
	}
	unsure, ok, err := a.find(ctx, s, m.Dims[0], tuples, search)
	if !ok || err != nil {
		return nil, false, err
	}
	if unsure = slices.Clip(unsure); search.Whole {
		members, unsure = unsure, nil
	}
	for tuple := stored.Len(); tuple < tuples.Len(); tuple++ { // only live rows have these, so they are in no order
		unsure = append(unsure, int32(tuple)) //nolint:gosec // tuples are bounded
	}
	if len(unsure) == 0 {
		return members, true, nil
	}
	passed, err := a.passing(ctx, len(unsure), s.arraysOf(tuples.Expand(unsure)), m)
	if err != nil {
		return nil, false, err
	}
	return slices.Concat(members, passedOf(unsure, passed)), true, nil
}

var builtinTypes = pgtype.NewMap()

// elementType returns the type of an array's elements, and any other type as it is.
func elementType(oid uint32) uint32 {
	if t, ok := builtinTypes.TypeForOID(oid); ok {
		if array, ok := t.Codec.(*pgtype.ArrayCodec); ok {
			return array.ElementType.OID
		}
	}
	return oid
}

// find returns at least the stored tuples that a search is for. The caller may not change them.
func (a *attempt) find(ctx context.Context, s *scan, dim int, tuples *cubestore.Tuples, search *rewrite.Search) (members []int32, ok bool, err error) {
	switch {
	case search.Equals != nil:
		return a.lookUp(ctx, s, dim, search.Equals, findEqual)
	case search.Like != nil:
		return a.lookUp(ctx, s, dim, search.Like, findLike)
	case search.Either == nil:
		members, err = a.searchRange(ctx, s, dim, tuples, search)
		return members, true, err
	}
	for _, alternative := range search.Either {
		found, ok, err := a.find(ctx, s, dim, tuples, alternative)
		if !ok || err != nil {
			return nil, false, err
		}
		members = append(members, found...)
		slices.Sort(members)
		members = slices.Compact(members)
	}
	return members, true, nil
}

func isSigned(typ uint32) bool { return typ != pgtype.UUIDOID && !slices.Contains(textTypes, typ) }

// A finder returns the tuples that a constant may stand for, in a dimension of some type.
type finder func(order *registry.Order, typ uint32, constant []byte) []int32

func findEqual(order *registry.Order, typ uint32, value []byte) []int32 {
	if i := slices.Index(integerTypes, typ); i >= 0 { // the filter will reject one that did not fit
		width := 2 << i
		value = binary.BigEndian.AppendUint64(nil, uint64(pgarray.Signed(value)))[8-width:] //nolint:gosec // two's complement
	}
	return order.Find(value)
}

func findLike(order *registry.Order, _ uint32, pattern []byte) []int32 {
	if special := bytes.IndexAny(pattern, `%_\`); special >= 0 {
		pattern = pattern[:special]
	}
	return order.StartingWith(pattern)
}

// lookUp has Postgres evaluate some constants, and finds them by their bytes.
func (a *attempt) lookUp(ctx context.Context, s *scan, dim int, constants *rewrite.Step, find finder) (members []int32, ok bool, err error) {
	typ := s.block.Cube.Fields[dim].Type.OID
	st, bind, err := a.bindStep(ctx, constants, nil)
	if err != nil {
		return nil, false, err
	}
	bind.PreparedStatement, bind.ResultFormatCodes = a.link.prepare(st), binaryFormat
	description, values := a.link.describe('S', bind.PreparedStatement), a.link.runPrepared(bind)
	if err := a.link.wait(); err != nil || !keepsOrder(typ, description.fields[0].DataTypeOID) {
		return nil, false, err
	}
	order, err := s.view.Stored().Order(ctx, dim, isSigned(typ), nil)
	if err != nil {
		return nil, false, err
	}
	for _, row := range values.rows {
		if row[0] != nil {
			members = append(members, find(order, typ, row[0])...)
		}
	}
	return members, true, nil
}

func (a *attempt) searchRange(ctx context.Context, s *scan, dim int, tuples *cubestore.Tuples, search *rewrite.Search) ([]int32, error) {
	typ := s.block.Cube.Fields[dim].Type.OID
	var rank cubestore.Rank
	if slices.Contains(rankedTypes, typ) {
		rank = s.base.Rank
	}
	order, err := s.view.Stored().Order(ctx, dim, isSigned(typ), rank)
	if err != nil {
		return nil, err
	}
	members := order.Tuples
	for i, bound := range slices.Concat(search.From, search.To) {
		from := i < len(search.From)
		turn, err := a.turningPoint(ctx, s, tuples, members, bound, from)
		if err != nil {
			return nil, err
		}
		if from {
			members = members[turn:]
		} else {
			members = members[:turn]
		}
	}
	return members, nil
}

// turningPoint returns the place of the first of some sorted tuples from which a filter gives the wanted verdict.
func (a *attempt) turningPoint(ctx context.Context, s *scan, tuples *cubestore.Tuples, sorted []int32, filter *rewrite.Mapping, wanted bool) (int, error) {
	low, high := 0, len(sorted)
	for low < high {
		stride := (high - low + samples - 1) / samples
		var sample []int32
		for i := low; i < high; i += stride {
			sample = append(sample, sorted[i])
		}
		passed, err := a.passing(ctx, len(sample), s.arraysOf(tuples.Expand(sample)), filter)
		if err != nil {
			return 0, err
		}
		first := slices.Index(passed, wanted)
		if first < 0 {
			first = len(sample)
		}
		low, high = max(low, low+(first-1)*stride+1), min(high, low+first*stride)
	}
	return low, nil
}
