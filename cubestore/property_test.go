package cubestore

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// awkward holds values of each type that are easy to get wrong. The floats add up exactly in any order.
var awkward = map[Type][][]byte{
	Bytes:   {{}, []byte("a"), []byte("A"), {0}, {0, 0}, []byte("12345678"), []byte("123456789"), []byte("12345678\x00")},
	Opaque:  {{}, []byte("a"), []byte("A"), []byte("b"), []byte("a long value"), []byte("A Long Value")},
	Int16:   {i16(0), i16(-7), i16(7), i16(math.MinInt16), i16(math.MaxInt16)},
	Int32:   {i32(0), i32(-7), i32(7), i32(math.MinInt32), i32(math.MaxInt32)},
	Int64:   {i64(0), i64(-7), i64(7), i64(1<<32 + 7), i64(math.MinInt64), i64(math.MaxInt64), i64(-1e8)},
	Float32: floats(f32),
	Float64: floats(f64),
	Numeric: {
		num("0"), num("0.000"), num("1"), num("1.0"), num("1.00"), num("-1.5"), num("-1.50001"), num("9999.9999"),
		num("100000000"), num("-0.000000001"), num("123456789012345678901234567890.123456789"),
		num("-99999999999999999999999999999999"), num("NaN"), num("Infinity"), num("-Infinity"),
	},
	Interval: {iv(0, 0, 0), iv(86400e6, 0, 0), iv(0, 1, 0), iv(0, 30, 0), iv(0, 0, 1), iv(-1, 0, 0), iv(86400e6-1, -1, 0), iv(5, -3, -2)},
}

func floats(encode func(float64) []byte) (all [][]byte) {
	for _, f := range []float64{math.Copysign(0, -1), 0, 1.5, -1.5, -1024.25, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(math.NaN(), -1)} {
		all = append(all, encode(f))
	}
	return all
}

func mix(x uint64) uint64 {
	x = (x + 1) * spread
	x = (x ^ x>>32) * spread
	return x ^ x>>29
}

// A table is the input of a cube.
type table struct {
	schema Schema
	rows   []row
}

// randomTable has an id field, dimensions that depend on the id or on each other or on nothing, and every
// measure of some fields of awkward values.
func randomTable(rng *rand.Rand, rows, dims, ids, valuesPerDim int) table {
	s := Schema{Dimensions: dims, Partition: rng.IntN(dims+1) - 1}
	var makers []func(id int, r row) []byte
	for dim := range dims {
		size, kind := 1+rng.IntN(valuesPerDim), rng.IntN(5)
		s.Fields = append(s.Fields, Int32)
		makers = append(makers, func(id int, r row) []byte {
			v := min(rng.IntN(size), rng.IntN(size))
			if kind == 0 || kind == 1 && rng.IntN(rows) > 0 { // additive, or all but
				v = int(mix(uint64(id*dims+dim)) % uint64(size))
			} else if kind == 2 && dim > 0 && r[dim-1] != nil {
				v = int(readInteger(r[dim-1])) / 2
			}
			if v == 1 {
				return nil
			}
			return i32(v)
		})
	}
	s.Fields = append(s.Fields, Bytes)
	s.Measures = append(s.Measures, Measure{Distinct, dims})
	makers = append(makers, func(id int, _ row) []byte {
		if rng.IntN(20) == 0 {
			return nil
		}
		return []byte(strconv.Itoa(id * id))
	})
	for range 3 {
		t := Type(rng.IntN(int(Interval) + 1))
		pool := append([][]byte{nil}, awkward[t]...)
		rng.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
		pool = pool[:1+rng.IntN(len(pool))]
		s.Fields = append(s.Fields, t)
		makers = append(makers, func(int, row) []byte { return pool[rng.IntN(1+rng.IntN(len(pool)))] })
	}
	for _, field := range []int{0, dims + 1, dims + 2, dims + 3} {
		for op := range Distinct + 1 {
			if (op != Sum || s.Fields[field] > Opaque) && (rows < 5000 || rng.IntN(5) == 0) {
				s.Measures = append(s.Measures, Measure{op, field})
			}
		}
	}
	t := table{schema: s}
	for range rows {
		id, r := rng.IntN(1+rng.IntN(ids)), make(row, 0, len(makers))
		for _, maker := range makers {
			r = append(r, maker(id, r))
		}
		t.rows = append(t.rows, r)
	}
	return t
}

func randomDims(rng *rand.Rand, dims, most int) (s DimSet) {
	for range rng.IntN(most + 1) {
		if dims > 0 {
			s |= 1 << rng.IntN(dims)
		}
	}
	return s
}

// A rule is a mapping that can be applied to a row as well as to a cube.
type rule struct {
	dims     DimSet
	identity bool
	group    func(key []byte) int32
}

func (r rule) key(value func(dim int) []byte) (key []byte) {
	for dims := r.dims; dims != 0; dims &= dims - 1 {
		key = append(append(key, value(dims.first())...), byte(len(value(dims.first()))))
	}
	return key
}

func (r rule) apply(values row) int32 {
	return r.group(r.key(func(dim int) []byte { return values[dim] }))
}

func (r rule) tupleKeys(tuples *Tuples) [][]byte {
	columns := map[int][][]byte{}
	for _, dim := range r.dims.Dims() {
		columns[dim] = values(tuples.Column(dim))
	}
	keys := make([][]byte, tuples.Len())
	for i := range keys {
		keys[i] = r.key(func(dim int) []byte { return columns[dim][i] })
	}
	return keys
}

func (r rule) mapping(c *View) (m *Mapping, ruleGroups []int32) {
	tuples := must(c.Tuples(r.dims))
	groups := make([]int32, tuples.Len())
	for i, key := range r.tupleKeys(tuples) {
		groups[i] = r.group(key)
	}
	if r.identity {
		return tuples.Identity(), groups
	}
	m = tuples.Map(groups)
	return m, sequence(nil, m.Groups())
}

func randomRules(rng *rand.Rand, t table, most int) []rule {
	rules := make([]rule, rng.IntN(most+1))
	for i := range rules {
		r := rule{dims: randomDims(rng, t.schema.Dimensions, 1) | randomDims(rng, t.schema.Dimensions, 2)}
		salt, groups, dropped := rng.Uint64(), 1+rng.Uint64N(4), rng.Uint64N(3)
		switch kind := rng.IntN(6); {
		case kind < 2:
			numbers := map[string]int32{}
			r.identity, r.group = true, func(key []byte) int32 {
				if _, ok := numbers[string(key)]; !ok {
					numbers[string(key)] = int32(len(numbers))
				}
				return numbers[string(key)]
			}
		case kind == 2 && len(t.rows) > 0:
			values := t.rows[rng.IntN(len(t.rows))]
			only := string(r.key(func(dim int) []byte { return values[dim] }))
			r.group = func(key []byte) int32 {
				if string(key) == only {
					return 0
				}
				return -1
			}
		default:
			r.group = func(key []byte) int32 {
				h := salt
				for _, b := range key {
					h = mix(h ^ uint64(b))
				}
				if h>>32%6 < dropped {
					return -1
				}
				return int32(h % groups)
			}
		}
		rules[i] = r
	}
	return rules
}

func passing(rows []row, rules []rule) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(values row) bool {
		return slices.ContainsFunc(rules, func(r rule) bool { return r.apply(values) < 0 })
	})
}

func mappings(c *View, rules []rule) (all []*Mapping, ruleGroups [][]int32) {
	for _, r := range rules {
		m, groups := r.mapping(c)
		all, ruleGroups = append(all, m), append(ruleGroups, groups)
	}
	return all, ruleGroups
}

// A question is a query in terms of rules.
type question struct {
	filters, keys []rule
	measures      []int
	conditions    [][]rule // by measure
}

func randomQuestion(rng *rand.Rand, t table) question {
	q := question{filters: randomRules(rng, t, 2), keys: randomRules(rng, t, 3)}
	for range rng.IntN(5) {
		measure := rng.IntN(len(t.schema.Measures)+1) - 1
		if rng.IntN(3) == 0 {
			measure = 0
		}
		q.measures, q.conditions = append(q.measures, measure), append(q.conditions, randomRules(rng, t, rng.IntN(2)))
	}
	return q
}

func (q question) groupRows(t table) map[string][]row {
	groups := map[string][]row{}
	if len(q.keys) == 0 {
		groups[""] = nil
	}
	for _, values := range passing(t.rows, slices.Concat(q.filters, q.keys)) {
		var key []byte
		for _, r := range q.keys {
			key = binary.BigEndian.AppendUint32(key, uint32(r.apply(values)))
		}
		groups[string(key)] = append(groups[string(key)], values)
	}
	return groups
}

// check compares a scan with the rows of each group, and reports whether it read spans.
func (q question) check(t *testing.T, s Schema, c *View, want map[string][]row) (spanned bool) {
	t.Helper()
	query := Query{Rank: rankText(s)}
	var ruleGroups [][]int32
	query.Filters, _ = mappings(c, q.filters)
	query.Keys, ruleGroups = mappings(c, q.keys)
	for i, measure := range q.measures {
		filters, _ := mappings(c, q.conditions[i])
		query.Aggregates = append(query.Aggregates, Aggregate{measure, filters})
	}
	got := must(c.Scan(t.Context(), query))
	if got.Len != len(want) || got.Cuboid != c.Choose(query) {
		t.Fatalf("got %d rows from %v, want %d from %v", got.Len, got.Cuboid, len(want), c.Choose(query))
	}
	var shown rule
	for _, r := range q.keys {
		shown.dims |= r.dims
	}
	dimensions, aggregates := map[int][][]byte{}, make([][][]byte, len(q.measures))
	for _, dim := range shown.dims.Dims() {
		dimensions[dim] = values(got.Dimension(dim))
	}
	for i := range aggregates {
		aggregates[i] = values(got.Aggregate(i))
	}
	seen := map[string]bool{}
	for at := range got.Len {
		var key []byte
		for i := range q.keys {
			key = binary.BigEndian.AppendUint32(key, uint32(ruleGroups[i][got.Group(i)[at]]))
		}
		rows, ok := want[string(key)]
		if !ok || seen[string(key)] {
			t.Fatalf("group %x is spurious or repeated", key)
		}
		seen[string(key)] = true
		example := shown.key(func(dim int) []byte { return dimensions[dim][at] })
		if len(q.keys) > 0 && !slices.ContainsFunc(rows, func(r row) bool {
			return slices.Equal(example, shown.key(func(dim int) []byte { return r[dim] }))
		}) {
			t.Fatalf("group %x shows dimensions %x, which none of its rows has", key, example)
		}
		for i, measure := range q.measures {
			if err := checkAggregate(s, measure, passing(rows, q.conditions[i]), aggregates[i][at]); err != nil {
				t.Fatalf("group %x, measure %d, cuboid %v: %v", key, measure, got.Cuboid, err)
			}
		}
	}
	return readsSpans(c, query)
}

// TestScanMatchesRows builds each table with no extra cuboids, with declared ones, and with chosen ones.
func TestScanMatchesRows(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ seeds, rows, dims, ids, valuesPerDim, questions int }{
		{2, 0, 2, 1, 1, 10},
		{4, 50, 0, 20, 1, 10},
		{30, 12, 3, 6, 3, 20},
		{16, 400, 5, 150, 6, 20},
		{1, 1500, 2, 100, 1500, 20},
		{1, 150, MaxDimensions, 50, 9, 10},
		{1, 40_000, 3, 200_000, 4, 8}, // dense words, several windows
		{1, 50_000, 6, 20_000, 40, 6}, // several shards
	} {
		for seed := range size.seeds {
			t.Run(fmt.Sprintf("%d rows of %d dimensions/seed %d", size.rows, size.dims, seed), func(t *testing.T) {
				t.Parallel()
				rng := rand.New(rand.NewPCG(uint64(seed), uint64(size.rows)))
				input := randomTable(rng, size.rows, size.dims, size.ids, size.valuesPerDim)
				stream, declared := copyStream(input.rows), input.schema
				for range 6 {
					declared.Cuboids = append(declared.Cuboids, randomDims(rng, size.dims, 4))
				}
				cubes := []*View{
					recipe{piece: 1 + rng.IntN(9) + size.rows, budget: noBudget}.view(t, input.schema, stream),
					recipe{budget: noBudget}.view(t, declared, stream),
					recipe{}.view(t, input.schema, stream),
				}
				for range size.questions {
					q := randomQuestion(rng, input)
					want := q.groupRows(input)
					for _, c := range cubes {
						q.check(t, input.schema, c, want)
					}
				}
			})
		}
	}
}
