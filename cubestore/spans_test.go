package cubestore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func readsSpans(v *View, q Query) bool {
	return slices.ContainsFunc(v.newScan(q).parts, func(p *partScan) bool {
		return slices.ContainsFunc(p.sources, func(src source) bool { return src.split != nil })
	})
}

// periods groups the days from lo up to hi by a length, and sends NULL to a given group.
func periods(lo, hi, length int64, null int32) rule {
	return rule{dims: 1 << dayDim, group: func(key []byte) int32 {
		if len(key) == 1 {
			return null
		}
		if day := readInteger(key[:len(key)-1]); lo <= day && day < hi {
			return int32((day - lo) / length)
		}
		return -1
	}}
}

// rangeQuestion is a random question with a distinct count, and ranges of days among its rules.
func rangeQuestion(rng *rand.Rand, t table) question {
	days := func(length int64) rule {
		return periods(rng.Int64N(100)-130, 30+rng.Int64N(100), length, rng.Int32N(2)-1)
	}
	q := randomQuestion(rng, t)
	if rng.IntN(4) > 0 { // few random rules leave a span whole
		byDay := func(r rule) bool { return r.dims.has(dayDim) }
		q.filters, q.keys = slices.DeleteFunc(q.filters, byDay), slices.DeleteFunc(q.keys, byDay)
	}
	var condition []rule
	if rng.IntN(2) == 0 {
		q.filters = append(q.filters, days(1000))
	}
	if rng.IntN(2) == 0 {
		q.keys = append(q.keys, days(20+rng.Int64N(80)))
	}
	if rng.IntN(3) == 0 {
		condition = append(randomRules(rng, t, 1), days(1000))
	}
	q.measures, q.conditions = append(q.measures, 0), append(q.conditions, condition)
	return q
}

// datedTable is a random table whose first dimension is NULL or one of 200 days around 0, in no order.
func datedTable(rng *rand.Rand, day Type) table {
	t := randomTable(rng, 2500, 3, 600, 4)
	s := &t.schema
	s.Partition, s.Fields[dayDim] = dayDim, day
	if day == Int32 {
		s.Temporal = 1 << dayDim
	}
	s.Measures = slices.DeleteFunc(s.Measures, func(m Measure) bool { return !s.splittable(m) })
	for _, r := range t.rows {
		if r[dayDim] = i64(rng.IntN(200) - 100)[8-day.size():]; rng.IntN(100) == 0 {
			r[dayDim] = nil
		}
	}
	return t
}

// addRandomSpans gives an open part spans that no plan would find worth having in so small a one.
func addRandomSpans(t *testing.T, rng *rand.Rand, d *directory) {
	t.Helper()
	if d.Tiers == nil {
		d.Tiers = d.emptyTiers()
	}
	for range 3 * len(d.Tiers) {
		p := product{d.spanDims(randomDims(rng, len(d.Dimensions), 4)), 0, true, 1 + rng.IntN(len(d.Tiers))}
		if err := d.buildSpans(t.Context(), nil, []product{p}); err != nil {
			t.Fatal(err)
		}
	}
}

// TestSpansMatchRows asks about ranges of a part as built, with hidden days, beside another, and merged.
func TestSpansMatchRows(t *testing.T) {
	t.Parallel()
	for seed, day := range []Type{Int16, Int32, Int64} {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(uint64(seed), 16))
			input := datedTable(rng, day)
			h := &history{T: t, rng: rng, schema: input.schema, dictionary: newDictionary(t), unused: input.rows}
			add := func() {
				rows := slices.Clone(h.unused[:1100])
				part := recipe{dictionary: h.dictionary, memory: h.memory()}.part(t, h.schema, copyStream(rows))
				h.slices, h.rows, h.unused = append(h.slices, Slice{Part: part}), append(h.rows, rows), h.unused[len(rows):]
			}
			hide := func() { h.hide(); h.hide() }
			mergeAll := func() {
				for len(h.slices) > 1 {
					h.merge()
				}
			}
			for i, step := range []func(){add, hide, add, mergeAll, hide} {
				step()
				addRandomSpans(t, rng, h.slices[len(h.slices)-1].Part.dir)
				spanned := false
				for range 30 {
					spanned = h.ask(rangeQuestion) || spanned
				}
				if !spanned {
					t.Errorf("no question read spans after step %d", i)
				}
			}
		})
	}
}

func TestYearReadsFewCells(t *testing.T) {
	t.Parallel()
	input := visits(20_000, 730)
	v := buildCube(t, input.schema, input.rows)
	for _, test := range []struct {
		name      string
		days      int64
		keys      []rule
		mostCells int
		spanned   bool
	}{
		{"a year", 365, nil, 30, true},
		{"a week", 7, nil, 7, false},
		{"a year by week", 365, []rule{periods(0, 730, 7, -1)}, 365, false},
	} {
		q := question{filters: []rule{periods(100, 100+test.days, 1000, -1)}, keys: test.keys, measures: []int{0}, conditions: [][]rule{nil}}
		if spanned := q.check(t, input.schema, v, q.groupRows(input)); spanned != test.spanned {
			t.Errorf("%s: read spans: %v", test.name, spanned)
		}
		filters, _ := mappings(v, q.filters)
		keys, _ := mappings(v, q.keys)
		s, cells := v.newScan(query(filters, keys, []Aggregate{{Measure: 0}})), 0
		if err := s.run(t.Context(), &Result{}); err != nil {
			t.Fatal(err)
		}
		for _, p := range s.parts[0].passes {
			cells += len(p.cells)
		}
		if t.Logf("%s: %d cells", test.name, cells); cells == 0 || cells > test.mostCells {
			t.Errorf("%s: read %d cells, want at most %d", test.name, cells, test.mostCells)
		}
	}
}

func TestSpansFollowTheCalendar(t *testing.T) {
	t.Parallel()
	const hour = 3600e6
	const thursday = 8825 // 29 February 2024
	for name, test := range map[string]struct {
		typ     Type
		value   func(i int) []byte
		seconds []int32 // where each tier's second span starts
	}{
		"dates":               {Int32, func(i int) []byte { return i32(thursday + i) }, []int32{4, 1}},
		"dates before 2000":   {Int32, func(i int) []byte { return i32(i - 40) }, []int32{7, 9}},
		"midnights in Berlin": {Int64, func(i int) []byte { return i64((24*(thursday+i) - 1) * hour) }, []int32{4, 1}},
		"hours":               {Int64, func(i int) []byte { return i64((24*thursday + 20 + i) * hour) }, []int32{4, 76}},
	} {
		s := Schema{Fields: []Type{test.typ, Int32}, Dimensions: 1, Measures: []Measure{{Distinct, 1}}, Temporal: 1}
		var rows []row
		for i := range 100 {
			rows = append(rows, row{test.value(i), i32(i % 2)})
		}
		var seconds []int32
		for _, tier := range buildCube(t, s, rows).members[0].dir.emptyTiers() {
			seconds = append(seconds, tier.Starts[1])
		}
		if !slices.Equal(seconds, test.seconds) {
			t.Errorf("%s: the tiers' second spans start at %v, want %v", name, seconds, test.seconds)
		}
	}
}

func TestSpansKeepOtherDimensions(t *testing.T) {
	t.Parallel()
	input := visits(60_000, 730)
	byCountry := rule{dims: 1 << countryDim, group: func(key []byte) int32 { return int32(readInteger(key[:4])) }}
	q := question{
		filters:    []rule{periods(100, 465, 1000, -1)},
		keys:       []rule{byCountry, periods(0, 730, 91, -1)},
		measures:   []int{0, 1},
		conditions: [][]rule{nil, nil},
	}
	if !q.check(t, input.schema, buildCube(t, input.schema, input.rows), q.groupRows(input)) {
		t.Error("a year by country and quarter read no spans")
	}
}

func TestMalformedSpans(t *testing.T) {
	t.Parallel()
	input := visits(2000, 64)
	part := recipe{}.part(t, input.schema, copyStream(input.rows))
	for name, damage := range map[string]func(*directory){
		"no partition":     func(d *directory) { d.Schema.Partition = -1 },
		"no spans":         func(d *directory) { d.Tiers[0].Starts = nil },
		"a day is in none": func(d *directory) { d.Tiers[0].Starts = []int32{1} },
		"they go back":     func(d *directory) { d.Tiers[0].Starts = []int32{0, 9, 8} },
		"one has no day":   func(d *directory) { d.Tiers[0].Starts = []int32{0, 64} },
		"a missing cuboid": func(d *directory) { d.Tiers[0].Cuboids = cuboids{nil} },
		"an empty cuboid":  func(d *directory) { d.Tiers[0].Cuboids = cuboids{{Dims: 1 << dayDim}} },
	} {
		d := *part.dir
		d.Tiers = slices.Clone(d.Tiers)
		if damage(&d); d.validate() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
