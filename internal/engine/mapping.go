package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// evaluate gives the scan the store's form of some mappings, of which any may be nil.
// Postgres evaluates those that the view does not remember, all in one round trip.
func (a *attempt) evaluate(ctx context.Context, s *scan, mappings []*rewrite.Mapping) error {
	type asked struct {
		mapping *rewrite.Mapping
		tuples  *cubestore.Tuples
		groups  *result
		key     registry.MappingKey
	}
	var pending []asked
	for _, m := range mappings {
		if m == nil || s.mappings[m] != nil {
			continue
		}
		tuples, err := s.tuples(m.Dims)
		if err != nil {
			return err
		}
		if m.Step == nil {
			s.mappings[m] = s.plainMapping(m, tuples)
			continue
		}
		key := a.mappingKey(s.block, m)
		if s.mappings[m] = s.view.Mapping(key); s.mappings[m] != nil {
			continue
		}
		if members, ok, err := a.search(ctx, s, m, tuples); err != nil {
			return err
		} else if ok {
			if s.mappings[m] = tuples.Only(members); key.SQL != "" && !slices.ContainsFunc(a.bind.Parameters, rewrite.ReadsClock) {
				s.view.Remember(key, s.mappings[m], len(members))
			}
			continue
		}
		st, bind, err := a.bindStep(ctx, m.Step, s.arraysOf(tuples))
		if err != nil {
			return err
		}
		if a.holdsClock(st, bind) {
			key = registry.MappingKey{}
		}
		bind.ResultFormatCodes = binaryFormat
		pending = append(pending, asked{m, tuples, a.link.run(st, bind), key})
		a.recheck()
	}
	if err := a.link.wait(); err != nil {
		return err
	}
	for _, p := range pending {
		groups, err := readGroups(p.groups, p.tuples.Len())
		if err != nil {
			return err
		}
		if s.mappings[p.mapping] = p.tuples.Map(groups); p.key.SQL != "" {
			s.view.Remember(p.key, s.mappings[p.mapping], len(groups))
		}
	}
	return nil
}

// plainMapping is for a mapping that has no step.
func (s *scan) plainMapping(m *rewrite.Mapping, tuples *cubestore.Tuples) *cubestore.Mapping {
	switch {
	case slices.Contains(m.Dims, rewrite.JoinedRow):
		return tuples.Map(make([]int32, tuples.Len()))
	case s.regrouped != nil && slices.Contains(m.Dims, s.buckets.Dim):
		return s.regrouped
	}
	return tuples.Identity()
}

// passing says which of n tuples pass any of some filters. The tuples are the caller's own, and a filter may be nil.
func (a *attempt) passing(ctx context.Context, n int, tuples func(rewrite.Param) []byte, filters ...*rewrite.Mapping) ([]bool, error) {
	var results []*result
	for _, m := range slices.DeleteFunc(filters, func(m *rewrite.Mapping) bool { return m == nil }) {
		st, bind, err := a.bindStep(ctx, m.Step, tuples)
		if err != nil {
			return nil, err
		}
		bind.ResultFormatCodes = binaryFormat
		results = append(results, a.link.run(st, bind))
	}
	if err := a.link.wait(); err != nil {
		return nil, err
	}
	passed := make([]bool, n)
	for _, r := range results {
		groups, err := readGroups(r, n)
		if err != nil {
			return nil, err
		}
		for i, group := range groups {
			passed[i] = passed[i] || group >= 0
		}
	}
	return passed, nil
}

// readGroups turns rows of tuple numbers into each tuple's group, or -1.
func readGroups(r *result, tuples int) ([]int32, error) {
	groups := slices.Repeat([]int32{-1}, tuples)
	for group, row := range r.rows {
		members, err := pgarray.Ints(row[0])
		if err != nil {
			return nil, err
		}
		for _, n := range members {
			if n < 1 || int(n) > tuples {
				return nil, fmt.Errorf("a mapping names tuple %d of %d", n, tuples)
			}
			groups[n-1] = int32(group) //nolint:gosec // there are no more groups than tuples
		}
	}
	return groups, nil
}

// mappingKey returns the key under which any session may reuse a mapping, or the zero key if none may.
func (a *attempt) mappingKey(b *rewrite.Block, m *rewrite.Mapping) registry.MappingKey {
	if m.Uses.Clock || len(m.Uses.Relations) > 0 || a.stability(&m.Uses) != catalog.BySettings ||
		slices.ContainsFunc(m.Uses.Names, func(n rewrite.Name) bool { return isUnsettled(n.Name) }) ||
		slices.ContainsFunc(m.Dims, rewrite.IsJoined) ||
		slices.ContainsFunc(m.Step.Params, func(p rewrite.Param) bool { return isUnsettled(p.Type.Name) || p.Type.MayCheck() }) {
		return registry.MappingKey{}
	}
	f := a.findings
	environment := []string{f.Readings, a.implicitCasts().Digest()}
	for _, name := range m.Uses.Names {
		environment = append(environment, f.meanings.Resolution(name.Schema, name.Name, f.Path))
	}
	params := binary.AppendUvarint(make([]byte, 0, 64), uint64(dimSet(b, m.Dims))) // the SQL does not say whose Earliest it is given
	for _, n := range m.Uses.Params {
		if f.types[n-1] >= catalog.FirstUserOID {
			return registry.MappingKey{}
		}
		params = binary.AppendVarint(binary.AppendUvarint(params, uint64(f.types[n-1])), int64(formatOf(a.bind.ParameterFormatCodes, n-1)))
		params = pgarray.AppendNullable(params, a.bind.Parameters[n-1])
	}
	return registry.MappingKey{SQL: m.Step.SQL, Environment: strings.Join(environment, ";"), Params: string(params)}
}

// isUnsettled picks out the types whose conversions read the catalogs, as regclass does, or today's offset from UTC.
func isUnsettled(typeName string) bool {
	return strings.HasPrefix(typeName, "reg") && !strings.HasPrefix(typeName, "regexp") ||
		typeName == "timetz" || strings.HasPrefix(typeName, "time with")
}

// holdsClock reports whether a step is given a value such as 'now', which it might read as a time.
func (a *attempt) holdsClock(st statement, bind pgproto3.Bind) bool {
	for i, value := range bind.Parameters {
		typ := binary.BigEndian.Uint32([]byte(st.types[4*i : 4*i+4]))
		if (i < a.analysis.Params || typ == pgtype.TextArrayOID || typ == pgtype.VarcharArrayOID) && rewrite.ReadsClock(value) {
			return true
		}
	}
	return false
}
