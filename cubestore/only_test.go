package cubestore

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// checkOnly compares the filter with the mapping that it stands for, as a filter and as a key.
func checkOnly(t *testing.T, v *View, tuples *Tuples, members []int32) {
	t.Helper()
	answer := func(m *Mapping) (all [][]byte) {
		aggregates := []Aggregate{{Measure: Rows}, {Measure: 0}}
		for _, q := range []Query{{Filters: []*Mapping{m}, Aggregates: aggregates}, {Keys: []*Mapping{m}, Aggregates: aggregates}} {
			r := must(v.Scan(t.Context(), q))
			all = slices.Concat(all, values(r.Aggregate(0)), values(r.Aggregate(1)))
		}
		return all
	}
	if got, want := answer(tuples.Only(members)), answer(tuples.Map(keeping(tuples.Len(), members))); !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("%d of %d tuples: got %x, want %x", len(members), tuples.Len(), got, want)
	}
}

func TestOnlyKeepsTheListedTuples(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(6, 7))
	s := Schema{Fields: []Type{Int32, Int32, Int32}, Dimensions: 2, Measures: []Measure{{Distinct, 2}}}
	rows := make([]row, 16_000)
	for i := range rows {
		rows[i] = row{i32(rng.IntN(6)), i32(rng.IntN(4000)), i32(rng.IntN(500))}
	}
	h := &history{T: t, rng: rng, schema: s, dictionary: newDictionary(t), unused: rows}
	for _, step := range []func(){h.addPart, h.addPart, h.hide, h.addPart, h.merge} {
		step()
		v, _ := h.view()
		for _, dims := range []DimSet{0, 1, 2, 3} {
			tuples := must(v.Tuples(dims))
			all := sequence(nil, tuples.Len())
			checkOnly(t, v, tuples, all[len(all)/3:len(all)/2])
			rng.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
			for _, n := range []int{0, 1, 5, 300, len(all)} {
				checkOnly(t, v, tuples, slices.Repeat(all[:min(n, len(all))], 2))
			}
			checkOnly(t, v, tuples.Expand(slices.Repeat(all, 2)), all[:len(all)/9])
		}
	}
}

func TestOnlyNeedsNoArrayOfAllTuples(t *testing.T) {
	t.Parallel()
	rows := make([]row, 60_000)
	for i := range rows {
		rows[i] = row{i32(i)}
	}
	v := buildCube(t, Schema{Fields: []Type{Int32}, Dimensions: 1, Partition: -1}, rows)
	m := must(v.Tuples(1)).Only([]int32{7, 50_000, 50_001})
	r := must(v.Scan(t.Context(), Query{Filters: []*Mapping{m}, Aggregates: []Aggregate{{Measure: Rows}}, Memory: 2000}))
	if got := readInteger(values(r.Aggregate(0))[0]); got != 3 || m.members[0].groups != nil {
		t.Errorf("counted %d rows with %d groups", got, len(m.members[0].groups))
	}
}

func TestOnlySkipsByWhatItsDimensionDetermines(t *testing.T) {
	t.Parallel()
	const idDim, nameDim, ids = 0, 1, 30_000
	rows := make([]row, 2*ids)
	for i := range rows {
		rows[i] = row{i32(i % ids), i32(i * 7919 % ids), i32(i % 101)}
	}
	v := buildCube(t, Schema{Fields: []Type{Int32, Int32, Int32}, Dimensions: 2, Partition: -1, Measures: []Measure{{Distinct, 2}}}, rows)
	for _, dim := range []int{idDim, nameDim} {
		tuples, members := must(v.Tuples(1<<dim)), []int32{0, 7, 8, 20_000, ids - 1}
		checkOnly(t, v, tuples, members)
		d := v.members[0].dir
		if s := d.skip(d.base(), tuples.Only(members).members); s.len > minSkip*len(members) {
			t.Errorf("a filter on dimension %d tests %d cells", dim, s.len)
		}
	}
}

func TestDeltasKeepTheNumbersOfTuples(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, rng *rand.Rand, v *View, shown table) {
		t.Helper()
		if v.base == nil {
			return
		}
		r := rule{dims: randomDims(rng, shown.schema.Dimensions, 2)}
		before, after := r.tupleKeys(must(v.base.Tuples(r.dims))), r.tupleKeys(must(v.Tuples(r.dims)))
		if !slices.EqualFunc(before, after[:len(before)], slices.Equal) {
			t.Errorf("a delta changed the tuples of %v from %x to %x", r.dims.Dims(), before, after)
		}
		if _, err := v.With(v.delta); err == nil {
			t.Error("a view took a second delta")
		}
	}
	forRandomViews(t, func() viewCheck { return check })
}
