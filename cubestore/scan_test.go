package cubestore

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
)

const dayDim, countryDim, pageDim = 0, 1, 2

// visits has users who each have one country, and see many pages on many days.
func visits(rows, days int) table {
	rng := rand.New(rand.NewPCG(1, 1))
	t := table{schema: Schema{Fields: []Type{Int32, Int32, Int32, Int32}, Dimensions: 3, Measures: []Measure{{Distinct, 3}, {Sum, 3}}}}
	for range rows {
		user := rng.IntN(rows / 10)
		t.rows = append(t.rows, row{i32(rng.IntN(days)), i32(user % 10), i32(rng.IntN(20)), i32(user)})
	}
	return t
}

func byValue(c *View, dim int, group func(v int64) int32) *Mapping {
	tuples := must(c.Tuples(1 << dim))
	var groups []int32
	for _, v := range values(tuples.Column(dim)) {
		groups = append(groups, group(readInteger(v)))
	}
	return tuples.Map(groups)
}

func below(c *View, dim int, limit int64) []*Mapping {
	return []*Mapping{byValue(c, dim, func(v int64) int32 { return int32((limit - 1 - v) >> 63) })}
}

func each(c *View, dims DimSet) []*Mapping { return []*Mapping{must(c.Tuples(dims)).Identity()} }

func query(filters, keys []*Mapping, aggregates []Aggregate) Query {
	return Query{Filters: filters, Keys: keys, Aggregates: aggregates}
}

func TestChoice(t *testing.T) {
	input := visits(5000, 30)
	input.schema.Cuboids = []DimSet{1 << dayDim, 1<<dayDim | 1<<countryDim}
	c := recipe{budget: noBudget}.view(t, input.schema, copyStream(input.rows))
	weeks := []*Mapping{byValue(c, dayDim, func(day int64) int32 { return int32(day / 7) })}
	users, sum := []Aggregate{{Measure: 0}}, []Aggregate{{Measure: 1}}
	for name, test := range map[string]struct {
		q    Query
		want []int
	}{
		"a group is one cell":        {query(nil, each(c, 1<<dayDim), users), []int{dayDim}},
		"a filter leaves one cell":   {query(below(c, dayDim, 1), nil, users), []int{dayDim}},
		"a filter drops nothing":     {query(below(c, pageDim, 99), each(c, 1<<dayDim), users), []int{dayDim}},
		"countries add up":           {query(below(c, countryDim, 4), each(c, 1<<dayDim), users), []int{dayDim, countryDim}},
		"sums add up over days":      {query(nil, weeks, sum), []int{dayDim}},
		"users need sets over days":  {query(nil, weeks, users), []int{dayDim, countryDim, pageDim}},
		"an aggregate has a filter":  {query(nil, weeks, []Aggregate{{1, below(c, countryDim, 4)}}), []int{dayDim, countryDim}},
		"no aggregates are required": {query(nil, weeks, nil), []int{dayDim}},
	} {
		if got := c.Choose(test.q).Dims.Dims(); !slices.Equal(got, test.want) {
			t.Errorf("%s: chose %v, want %v", name, got, test.want)
		}
	}
}

func TestLargeScan(t *testing.T) {
	input := visits(3*shardSize, 500)
	c := recipe{budget: noBudget}.view(t, input.schema, copyStream(input.rows))
	q := query(below(c, pageDim, 19), each(c, 1<<countryDim), []Aggregate{{Measure: 0}, {1, below(c, dayDim, 400)}})
	cells := c.Choose(q).Cells

	t.Run("does not allocate for each cell", func(t *testing.T) {
		if allocs := testing.AllocsPerRun(3, func() { must(c.Scan(t.Context(), q)) }); allocs > float64(cells)/100 {
			t.Errorf("%v allocations for %d cells", allocs, cells)
		}
	})
	t.Run("skips by the sort order", func(t *testing.T) {
		oneDay := below(c, dayDim, 1)
		dir := c.members[0].dir
		s := dir.skip(dir.base(), oneDay[0].members)
		if s.len == 0 || s.len > cells/100 {
			t.Errorf("visited %d of %d cells for one day in 500", s.len, cells)
		}
	})
	t.Run("is unharmed by cancellation at any point", func(t *testing.T) {
		want := must(c.Scan(t.Context(), q)).Aggregate(0).AppendTo(nil)
		for checks := int64(0); ; checks = 2*checks + 1 {
			ctx := &countdown{Context: t.Context()}
			ctx.left.Store(checks)
			r, err := c.Scan(ctx, q)
			if err == nil {
				if got := r.Aggregate(0).AppendTo(nil); checks == 0 || !bytes.Equal(got, want) {
					t.Errorf("after %d checks got %x, want %x", checks, got, want)
				}
				return
			}
			if !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
	})
}

// A countdown is cancelled once it has been asked often enough.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestConcurrentScans(t *testing.T) {
	input := smallTable()
	c := buildCube(t, input.schema, input.rows)
	for seed := range uint64(4) {
		t.Run("reader", func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 20 {
				q := randomQuestion(rng, input)
				q.check(t, input.schema, c, q.groupRows(input))
			}
		})
	}
}

func TestEqualValuesShowTheFirstSeen(t *testing.T) {
	c := buildCube(t, Schema{Fields: []Type{Numeric}, Dimensions: 1}, []row{{num("1.00")}, {num("1")}, {num("1.0")}})
	r := must(c.Scan(t.Context(), Query{Keys: []*Mapping{must(c.Tuples(1)).Map([]int32{0, 0, 0})}}))
	if got := values(r.Dimension(0)); len(got) != 1 || !bytes.Equal(got[0], num("1.00")) {
		t.Errorf("got %x", got)
	}
}

func TestInvalidQuery(t *testing.T) {
	input := visits(100, 3)
	c, other := buildCube(t, input.schema, input.rows), buildCube(t, input.schema, input.rows)
	for _, q := range []Query{
		{Aggregates: []Aggregate{{Measure: 2}}},
		{Keys: each(other, 1)},
		{Aggregates: []Aggregate{{Rows, []*Mapping{nil}}}},
	} {
		if _, err := c.Scan(t.Context(), q); err == nil {
			t.Errorf("%v was accepted", q)
		}
	}
	if _, err := c.Tuples(1 << 3); err == nil {
		t.Error("a missing dimension has tuples")
	}
}

func TestTooManyKeys(t *testing.T) {
	keys := []keyPart{{size: 1 << 30, read: func(dst []int32, lo int) { copy(dst, sequence(nil, 1000)[lo:]) }}}
	if _, err := number(t.Context(), nil, make([]int32, 1000), keys, 999); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if got := must(number(t.Context(), nil, make([]int32, 1000), keys, 1000)).len(); got != 1000 {
		t.Errorf("got %d keys", got)
	}
}

func TestPlanStaysWithinBudget(t *testing.T) {
	t.Parallel()
	input := randomTable(rand.New(rand.NewPCG(5, 5)), 6000, 24, 2000, 6)
	const budget = 200 << 10
	c := recipe{budget: func(*directory) int64 { return budget }}.view(t, input.schema, copyStream(input.rows))
	var spent int64
	for _, info := range c.members[0].Cuboids() {
		if info.Dims != allDims(24) {
			spent += info.Bytes
		}
	}
	if spent < budget/4 || spent > 3*budget/2 {
		t.Errorf("spent %d bytes of %d", spent, budget)
	}
	for dim := range 24 {
		if got := c.Choose(Query{Keys: each(c, 1<<dim)}); got.Cells > len(input.rows)/10 {
			t.Errorf("dimension %d alone needs %d cells", dim, got.Cells)
		}
	}
}
