package cubestore

import "math"

// Every measure but Distinct is kept as a few lanes: one int64 per cell, and a rule for merging two cells.
type mergeRule uint8

const (
	mergeAdd      mergeRule = iota
	mergeMax                // a minimum is kept as the maximum of the complements
	mergeAddFloat           // the values are the bits of float64s
)

// rowsLane is the lane that counts rows.
const rowsLane = 0

// identity returns the value that merging leaves no trace of.
func (r mergeRule) identity() int64 {
	if r == mergeAdd {
		return 0
	}
	return math.MinInt64 // also the bits of -0
}

// merge folds values[i] into totals[rows[i]].
func (r mergeRule) merge(totals []int64, rows []int32, values []int64) {
	values = values[:len(rows)]
	switch r {
	case mergeAdd:
		for i, row := range rows {
			totals[row] += values[i]
		}
	case mergeMax:
		for i, row := range rows {
			totals[row] = max(totals[row], values[i])
		}
	case mergeAddFloat:
		for i, row := range rows {
			totals[row] = addFloat(totals[row], math.Float64frombits(uint64(values[i])))
		}
	}
}

// repeat returns what merging a value so many times amounts to.
func (r mergeRule) repeat(v int64, times int32) int64 {
	switch {
	case times == 1 || r == mergeMax:
		return v
	case r == mergeAdd:
		return v * int64(times)
	default:
		return int64(math.Float64bits(math.Float64frombits(uint64(v)) * float64(times)))
	}
}

func addFloat(total int64, v float64) int64 {
	return int64(math.Float64bits(math.Float64frombits(uint64(total)) + v))
}

// A lane under construction grows as its cells are touched, so an unused one costs nothing.
type lane struct {
	rule   mergeRule
	mem    *arena
	values []int64
	least  int64 // of all that was passed to raise
}

// laneStep is the most cells that a lane prepares ahead of need.
const laneStep = 1024

func newLane(mem *arena, rule mergeRule) *lane {
	return &lane{rule: rule, mem: mem, least: math.MaxInt64}
}

func (l *lane) cell(i int32) *int64 {
	if int(i) >= len(l.values) {
		l.first(int(i) + 1 + min(int(i), laneStep))
	}
	return &l.values[i]
}

// first returns the values of the first n cells.
func (l *lane) first(n int) []int64 {
	if have := len(l.values); have < n {
		if l.values = grow(l.mem, l.values, n-have)[:n]; l.rule != mergeAdd {
			fill(l.values[have:], l.rule.identity())
		}
	}
	return l.values[:n]
}

func (l *lane) merge(cell int32, v int64) {
	switch l.rule {
	case mergeAdd:
		l.add(cell, v)
	case mergeMax:
		l.raise(cell, v)
	case mergeAddFloat:
		total := l.cell(cell)
		*total = addFloat(*total, math.Float64frombits(uint64(v)))
	}
}

func (l *lane) add(cell int32, v int64) {
	if v != 0 {
		*l.cell(cell) += v
	}
}

// count adds one to each of some cells, which are less than limit.
func (l *lane) count(cells []int32, limit int) {
	if len(cells) > 0 {
		values := l.first(limit)
		for _, cell := range cells {
			values[cell]++
		}
	}
}

func (l *lane) raise(cell int32, v int64) {
	p := l.cell(cell)
	*p, l.least = max(*p, v), min(l.least, v)
}

// pack returns the values of all the cells in the given order, and frees the lane.
func (l *lane) pack(order []int32) column {
	if l.values == nil {
		return column{}
	}
	values := pick(l.mem, l.first(len(order)), order)
	defer free(l.mem, values)
	free(l.mem, l.values)
	if l.values = nil; l.rule == mergeMax {
		// A cell of NULLs holds the least value instead of the identity. Within the part it merges as harmlessly,
		// and it keeps the column narrow.
		for i, v := range values {
			values[i] = max(v, l.least)
		}
	}
	return packColumn(l.mem, values)
}
