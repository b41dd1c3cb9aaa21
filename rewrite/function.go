package rewrite

import (
	"fmt"
	"slices"
)

// counting is count, with or without DISTINCT.
type counting struct{}

func (counting) needs(a aggregate) []keep {
	if a.distinct {
		return []keep{{a.term(), Distinct}}
	}
	return []keep{{a.term(), Count}}
}

func (counting) serve(s search, a aggregate) (string, bool) {
	if !a.distinct {
		if t, ok := s.totals(a, Count); ok {
			return t.of(Count), true
		}
		return s.countNeverNull(a)
	}
	if c, ok := s.convert(a.term(), Distinct); ok {
		return s.column(c.reading, Distinct), true
	}
	for _, way := range []func(aggregate) (string, bool){s.asWritten, s.rowsByDimension, s.rowsByValue} {
		if sql, ok := way(a); ok {
			return "COALESCE(" + sql + ", 0)", true
		}
	}
	return "", false
}

// adding is sum and avg.
type adding struct{ average bool }

// needs counts the rows under a FILTER too, which tells whether a CASE on that condition takes its ELSE.
func (adding) needs(a aggregate) []keep { return []keep{{a.term(), Sum}, {a.term().rows(), Count}} }

func (f adding) serve(s search, a aggregate) (string, bool) {
	if r, ok := s.read(a.term(), Count); ok && !f.average && a.term().value.id == one().id {
		return fmt.Sprintf("CASE WHEN %s OPERATOR(pg_catalog.>) 0 THEN %[1]s END", s.column(r, Count)), true
	}
	t, ok := s.totals(a, Sum)
	switch {
	case !ok || t.typ == oidFloat4 && !f.average:
		return "", false
	case !f.average:
		return t.of(Sum), true
	}
	// The sum is NULL where the count is 0.
	switch sum, count := t.of(Sum), t.of(Count); sumTypes[t.typ].OID {
	case oidFloat8: // avg starts from +0, so it is never -0
		return fmt.Sprintf("pg_catalog.float8div(pg_catalog.float8pl(%s, 0), %s::double precision)", sum, count), true
	case oidInterval:
		return fmt.Sprintf("pg_catalog.interval_div(%s, %s::double precision)", sum, count), true
	default:
		return s.noteAverage(fmt.Sprintf("pg_catalog.numeric_div(%s::numeric, %s::numeric)", sum, count), sum, count), true
	}
}

// extremum is min and max.
type extremum struct{ op Op }

func (f extremum) name() string { return map[Op]string{Min: "min", Max: "max"}[f.op] }

func (f extremum) needs(a aggregate) []keep { return []keep{{a.term(), f.op}} }

func (f extremum) serve(s search, a aggregate) (string, bool) {
	if c, ok := s.convert(a.term(), f.op); ok {
		return s.storedTotals(c).of(f.op), true
	}
	if sql, ok := s.asWritten(a); ok {
		return sql, true
	}
	if t, ok := s.branchTotals(a, f.op); ok {
		return t.of(f.op), true
	}
	return "", false
}

// truth is bool_and and bool_or, which follow from two counts.
type truth struct{ all bool }

func (truth) needs(a aggregate) []keep { return []keep{{a.term(), Count}, {a.term().trues(), Count}} }

func (f truth) serve(s search, a aggregate) (string, bool) {
	known, ok := s.read(a.term(), Count)
	trues, counted := s.read(a.term().trues(), Count)
	if !ok || !counted {
		return s.asWritten(a)
	}
	test := "%[2]s OPERATOR(pg_catalog.>) 0"
	if f.all {
		test = "%[2]s OPERATOR(pg_catalog.=) %[1]s"
	}
	return fmt.Sprintf("CASE WHEN %s OPERATOR(pg_catalog.>) 0 THEN "+test+" END", s.column(known, Count), s.column(trues, Count)), true
}

// unstored is an aggregate that is served from dimensions alone, and only if repeats do not matter.
type unstored struct{ ignoresRepeats bool }

func (unstored) needs(aggregate) []keep { return nil }

func (f unstored) serve(s search, a aggregate) (string, bool) {
	if !f.ignoresRepeats {
		return "", false
	}
	return s.asWritten(a)
}

// rowKey returns bytes that are equal exactly where an input's rows are, or nil if some field has none.
func rowKey(in input, types []Type) *expr {
	fields := slices.Clone(rowFields(in.value))
	for i, t := range types {
		switch {
		case t.Bytewise:
		case t.OID == oidNumeric:
			fields[i] = compose("pg_catalog.rtrim(pg_catalog.numeric_add(%s, 0.0)::pg_catalog.text, '0')", fields[i]) // older kernels lack trim_scale
		case isFloat(t.OID): // one NaN, and one zero
			fields[i] = compose("CASE WHEN %s OPERATOR(pg_catalog.=) 'NaN' THEN 'NaN' ELSE pg_catalog.float8pl(%[1]s, 0) END", fields[i])
		case t.OID == bpcharOID && t.Collation == "":
			fields[i] = compose("%s::pg_catalog.text", fields[i])
		default:
			return nil
		}
	}
	return term{compose("pg_catalog.record_send(%s)", rowOf(fields)), in.conditions}.guarded()
}

// rowsByValue counts the distinct rows of an input whose fields are dimensions.
func (s search) rowsByValue(a aggregate) (string, bool) {
	r, ok := s.read(a.term(), everyValue)
	if !ok {
		return "", false
	}
	in := s.cube.inputs[r.input]
	value, conditions := in.guarded(), r.conditions
	if rowFields(in.value) != nil {
		var fields []*expr
		for _, part := range in.parts() {
			fields = append(fields, part.guarded())
		}
		value, conditions = rowOf(fields), append(conditions, compose("%s IS NOT NULL", in.rows().guarded()))
	}
	count, _ := aggregateOf(compose("pg_catalog.count(DISTINCT %s) FILTER (WHERE %s)", value, term{conditions: conditions}.condition()))
	return s.asWritten(count)
}

// addsDistinctsOverParts reports whether a detail of rowsByDimension could get one
// time bucket in several parts, as it does where the block's raw time cuts the bucket.
func (m *matcher) addsDistinctsOverParts(d Detail) bool {
	last := d.Counts[len(d.Counts)-1]
	return last != CountRows && m.cube.Measures[last].Op == Distinct && (m.time != nil || m.hasGuests()) &&
		slices.ContainsFunc(d.Dims, func(dim int) bool { return m.cube.bucketOf(m.dimension(dim).value) != nil })
}

// rowsByDimension counts distinct rows of dimensions and one distinct measure: for each
// combination of the dimensions, the measure's distinct values, and one more for NULL.
func (s search) rowsByDimension(a aggregate) (string, bool) {
	t := a.term()
	d := &detailWriter{search: s}
	for _, f := range rowFields(t.value) {
		if dim := indexOf(s.cube.dimensions, f); dim >= 0 && s.usable(f) && s.dimension(dim).Type.Bytewise {
			d.Dims = union(d.Dims, []int{dim})
			continue
		}
		r, ok := s.read(term{value: f}, Distinct)
		if !ok || d.Counts != nil {
			return "", false
		}
		count, _ := s.cube.measure(r.input, Count)
		distinct, _ := s.cube.measure(r.input, Distinct)
		d.Counts = []int{CountRows, count, distinct}
	}
	dims, stray := s.dimensionsOf(t.condition())
	if d.Counts == nil || stray != nil || !slices.Equal(union(d.Dims, dims), d.Dims) || t.condition().find(isSubquery) != nil {
		return "", false
	}
	return d.add(`pg_catalog.sum("#n2" OPERATOR(pg_catalog.+) CASE WHEN "#weight" OPERATOR(pg_catalog.>) "#n1" THEN 1 ELSE 0 END)`+
		" FILTER (WHERE "+d.write(t.condition())+")") + "::bigint", true
}
