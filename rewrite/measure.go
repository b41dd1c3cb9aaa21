package rewrite

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// A search looks for a way to compute an aggregate from a cube.
type search struct {
	*matcher
	// byValues lets it use the cube's ValueDimensions, which make a scan far longer.
	byValues bool
}

// searches returns those to try, the cheaper first.
func (m *matcher) searches() []search {
	if m.cube.ValueDimensions() == nil {
		return []search{{matcher: m}}
	}
	return []search{{matcher: m}, {m, true}}
}

// usable reports whether e can be computed from the dimensions that s may use.
func (s search) usable(e *expr) bool {
	dims, stray := s.dimensionsOf(e)
	return stray == nil && (s.byValues || !slices.ContainsFunc(s.cube.ValueDimensions(), func(dim int) bool { return slices.Contains(dims, dim) }))
}

func (s search) allUsable(exprs []*expr) bool {
	return !slices.ContainsFunc(exprs, func(e *expr) bool { return !s.usable(e) })
}

// A reading is a stored input, narrowed by further conditions on dimensions.
type reading struct {
	input      int // or CountRows
	conditions []*expr
}

// read finds the input that gives t under op.
func (m *matcher) read(t term, op Op) (reading, bool) {
	for _, s := range m.searches() {
		if r, ok := s.read(t, op); ok {
			return r, true
		}
	}
	return reading{}, false
}

func (s search) read(t term, op Op) (reading, bool) {
	var met []*expr // by every row
	if !s.nullable {
		met = s.cube.source.where
	}
	if r := (reading{CountRows, subtract(t.conditions, met)}); op == Count && t.value.id == one().id && s.allUsable(r.conditions) {
		return r, true
	}
	for i, in := range s.cube.inputs {
		if in.value.id != t.value.id || !s.cube.keeps(i, op) || len(subtract(in.conditions, t.conditions)) > 0 {
			continue
		}
		r := reading{i, subtract(t.conditions, slices.Concat(in.conditions, met))}
		for j, c := range r.conditions {
			if !s.usable(c) && !s.cube.held[i].AsText { // IS NULL looks inside a row, and an aggregate does not
				r.conditions[j] = withNullTests(c, in.value, trueExpr())
			}
		}
		if r.conditions = subtract(r.conditions, []*expr{trueExpr()}); s.allUsable(r.conditions) {
			return r, true
		}
	}
	return reading{}, false
}

// withNullTests returns e with present in place of "value IS NOT NULL", and its opposite in place of "value IS NULL".
func withNullTests(e, value, present *expr) *expr {
	switch test := e.node.GetNullTest(); {
	case test == nil || e.args[0].id != value.id:
		return e.mapArgs(func(arg *expr) *expr { return withNullTests(arg, value, present) })
	case test.GetNulltesttype() == pg.NullTestType_IS_NULL:
		return compose("NOT %s", present)
	}
	return present
}

// column returns the name of the scan's column for a reading.
func (m *matcher) column(r reading, op Op) string {
	measure := CountRows
	if r.input != CountRows {
		measure, _ = m.cube.measure(r.input, op)
	}
	for i, s := range m.block.Stored {
		if s.Measure == measure && sameSet(m.stored[i], r.conditions) {
			return quotedPrivate("m", i)
		}
	}
	m.block.Stored = append(m.block.Stored, Stored{measure, m.filters(r.conditions)})
	m.stored = append(m.stored, r.conditions)
	name := quotedPrivate("m", len(m.stored)-1)
	m.figures[name] = Figure{Stored: len(m.stored) - 1, Type: m.block.storedType(len(m.stored) - 1).OID}
	return name
}

// totals writes SQL for the count, sum and so on of some values in each group.
type totals struct {
	typ uint32 // of the values, unless they are only counted
	of  func(Op) string
}

// totals finds those of a's argument that include op: from a measure, from dimensions, or from both.
func (s search) totals(a aggregate, op Op) (totals, bool) {
	if c, ok := s.convert(a.term(), op); ok {
		return s.storedTotals(c), true
	}
	if w, ok := s.weigh(term{a.argument, a.filter.conjuncts()}); ok {
		return w.totals(a, op)
	}
	return s.branchTotals(a, op)
}
