package cubestore

import (
	"fmt"
	"slices"
)

// totals are the lanes of a measure other than Distinct, for some cells or some rows of a result.
type totals struct {
	*measure
	rows, nulls []int64
	lanes       [][]int64 // meaningless where every row is NULL
}

// allLanes lists the lanes that make up the measure's totals.
func (m *measure) allLanes() []int { return append([]int{rowsLane, m.Nulls}, m.Lanes...) }

func (m *measure) totals(allLanes [][]int64) totals {
	return totals{m, allLanes[0], allLanes[1], allLanes[2:]}
}

func (t totals) isNull(i int) bool { return t.rows[i] == t.nulls[i] }

// winners pairs each entry that has a Min or Max of a type that is not scalar with its index in t.Values.
func (t totals) winners(mem *arena) (found pairs) {
	for i, position := range t.lanes[0] {
		if !t.isNull(i) {
			found.addAll(mem, int32(i), []int32{int32(position)})
		}
	}
	return found
}

// column returns the measure's values.
func (t totals) column(mem *arena) (Column, error) {
	var appendOne func(dst []byte, row int) []byte
	switch {
	case t.Op == Count:
		counts := alloc[int64](mem, len(t.rows))
		for i := range counts {
			counts[i] = t.rows[i] - t.nulls[i]
		}
		return int64Column(counts), nil
	case t.Op == Sum:
		for row, strain := range t.lanes[strainLane] {
			if strain >= maxStrain && !t.isNull(row) {
				return Column{}, fmt.Errorf("%w: a sum is out of range", ErrInexact)
			}
		}
		appendOne = t.appendSum
	case !t.Type.isScalar():
		for row, position := range t.lanes[0] {
			if !t.isNull(row) && uint64(position) >= uint64(t.Values.Len) {
				return Column{}, fmt.Errorf("%w: an extreme has no value", ErrCorrupt)
			}
		}
		appendOne = func(dst []byte, row int) []byte { return append(dst, t.Values.wire(int(t.lanes[0][row]))...) }
	case t.Op == Min:
		appendOne = func(dst []byte, row int) []byte { return appendScalar(dst, t.Type, ^t.lanes[0][row]) }
	default:
		appendOne = func(dst []byte, row int) []byte { return appendScalar(dst, t.Type, t.lanes[0][row]) }
	}
	rows, nulls := t.rows, t.nulls
	return Column{len: len(rows), encode: func(dst []byte) []byte {
		dst = slices.Grow(dst, int64WireSize*len(rows))
		for row := range rows {
			if rows[row] == nulls[row] {
				dst = appendNull(dst)
			} else {
				dst = appendOne(dst, row)
			}
		}
		return dst
	}}, nil
}

// An accumulator gathers the lanes of a Count, a Sum, or a Min or Max of a scalar type. It takes values, or totals
// that were gathered elsewhere.
type accumulator struct {
	op    Op
	typ   Type
	mem   *arena
	lanes []*lane

	limbs    []*lane // of an exact sum
	exponent int     // limbs[i] counts in units of limbBase^(exponent+i)
}

func newAccumulator(mem *arena, op Op, t Type) *accumulator {
	a := &accumulator{op: op, typ: t, mem: mem}
	for _, rule := range laneRules(op, t) {
		a.lanes = append(a.lanes, newLane(mem, rule))
	}
	return a
}

// laneRules returns the rules of a measure's lanes, other than limbs.
func laneRules(op Op, t Type) []mergeRule {
	switch op {
	case Sum:
		return sumRules(t)
	case Min, Max:
		return []mergeRule{mergeMax}
	default:
		return nil
	}
}

func (a *accumulator) allLanes() []*lane { return slices.Concat(a.lanes, a.limbs) }

// totals returns what has been gathered, given how many rows and NULLs each cell has.
func (a *accumulator) totals(rows, nulls []int64) totals {
	t := totals{measure: &measure{Op: a.op, Type: a.typ, Exponent: a.exponent}, rows: rows, nulls: nulls}
	for _, l := range a.allLanes() {
		t.lanes = append(t.lanes, l.first(len(rows)))
	}
	return t
}

// addAll gives each of some cells, which are less than limit, a value that is not NULL.
func (a *accumulator) addAll(cells []int32, values fieldValues, limit int) {
	if a.op != Sum || a.typ != Int32 && a.typ != Int16 {
		for i, cell := range cells {
			a.add(cell, values.at(i))
		}
		return
	}
	sums := a.lanes[termLane].first(limit) // a short loop lets more cache misses overlap
	for i, s := range values.spans {
		sums[cells[i]] += readInteger(values.data[s.start : s.start+s.size])
	}
}

// add takes a value that is not NULL.
func (a *accumulator) add(cell int32, v []byte) {
	switch a.op {
	case Sum:
		a.addTerm(cell, v)
	case Min:
		a.lanes[0].raise(cell, ^scalarKey(a.typ, v))
	case Max:
		a.lanes[0].raise(cell, scalarKey(a.typ, v))
	default:
	}
}

// absorb merges entry i of t into cells[i].
func (a *accumulator) absorb(cells []int32, t totals) {
	for n, values := range t.lanes {
		for i, cell := range cells {
			switch {
			case t.isNull(i):
			case n < len(a.lanes):
				a.lanes[n].merge(cell, values[i])
			default:
				a.addLimb(cell, t.Exponent+n-len(a.lanes), values[i])
			}
		}
	}
}
