package rewrite

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// A matcher tries one block against one cube.
type matcher struct {
	binder
	step  *stepBuilder
	cube  *Cube
	at    place
	block *Block
	grouping

	rows       template  // of the query that replaces the block's FROM
	stored     [][]*expr // the conditions of each of block.Stored
	aggregates []*expr
	results    []string      // SQL for each of aggregates
	details    []detailQuery // SQL for the aggregates of each of block.Details
	mappings   map[string]*Mapping
	keySQLs    map[int]string    // by key
	figures    map[string]Figure // by their SQL

	// tables is what the query's FROM is matched with: the cube's source, or that of its view.
	tables *Definition
	view   *viewSource

	// extended lets the block use raw times.
	extended bool
	time     *rawTime

	joined            []Field // the dimensions after JoinedRow
	joinOn, afterJoin []*expr
	unshaped          []string
	// nullable is set if the fact table is on that side of an outer join, and afterOuterJoin once that join's own filters are matched.
	nullable, afterOuterJoin bool

	borrowed     map[int]*expr // the host's columns, by position
	alwaysOneRow bool
}

func newMatcher(step *stepBuilder, choice *tableChoice, at place) *matcher {
	m := &matcher{
		binder: binder{table: choice.table}, step: step, cube: choice.cube, at: at, tables: choice.tables(), view: choice.view,
		block: &Block{Cube: choice.cube, Tables: map[int]Name{}, Within: map[Name]*Table{}}, mappings: map[string]*Mapping{},
		borrowed: map[int]*expr{}, keySQLs: map[int]string{}, figures: map[string]Figure{},
	}
	m.follow(m.tables, m.block.Within)
	return m
}

// match returns s rewritten to read the cube's rows, unless it sets m.refusal.
func (m *matcher) match(s *pg.SelectStmt) *pg.SelectStmt {
	sc := m.from(s, m.at.ctes)
	if m.refusal != nil {
		return nil
	}
	outputs := sc.outputs(s.GetTargetList())
	m.grouping = groupingOf(s, sc, outputs)
	if m.refusal != nil {
		return nil
	}
	if m.explicit {
		m.checkSubtotals(sc)
	}
	if !m.respellBlock(outputs) {
		m.refuse(Refuse(DifferentSource, "the query does not join and filter as view %s does, which cube %s is on", m.cube.Tables[0].Name.Name, m.cube.Name).
			WithHint("Query the view, or create a cube with the FROM clause of this query."), s)
		return nil
	}
	block := m.block
	if i := slices.IndexFunc(m.source.joins, func(j join) bool { return j.table == 0 }); i >= 0 && m.source.joins[i].left && m.hasGuests() {
		m.turnOuter(&m.source.joins[i], s)
	}
	conditions := m.sortConditions(m.matchSource(s))
	block.Filters = m.filters(conditions)
	m.afterOuterJoin = m.nullable
	m.groupByHost(s)
	m.matchKeys()
	out := m.finish(s, sc, outputs)
	m.conclude(s, conditions)
	return out
}

// trust makes the block depend on some names standing for Postgres's own objects.
func (m *matcher) trust(names ...Name) {
	for _, name := range names {
		m.block.Builtins = appendNew(m.block.Builtins, name)
	}
}

func (m *matcher) hasGuests() bool {
	return len(m.borrowed) > 0 || slices.ContainsFunc(m.source.joins, func(j join) bool { return j.guest != nil })
}

// conclude completes the block, once all its mappings are made. conditions are its filters.
func (m *matcher) conclude(s *pg.SelectStmt, conditions []*expr) {
	block := m.block
	if m.refusal == nil {
		m.afterOuterJoin = false
		block.Filters = append(block.Filters, m.trials(slices.Concat(block.uses()...))...)
	}
	if m.refusal == nil && m.hasGuests() {
		block.Filters = append(block.Filters, &Mapping{Dims: []int{JoinedRow}})
		m.matchJoin(s)
	}
	block.live = &liveQueries{params: m.step.statement.Params, pushed: conditions, written: map[LiveShape]*Live{}}
	if m.refusal == nil && m.time != nil && len(m.time.steps) > 0 {
		m.matchBuckets(conditions)
		block.live.steps = []*expr{m.time.field.value}
		for _, step := range m.time.steps {
			if !step.meetsGuests() {
				block.live.steps = append(block.live.steps, step.expr)
			}
		}
	}
	m.step.note(Plan{Blocks: []*Block{block}, Calls: m.calls})
}

// trials returns filters that pass everything, but restore the values of those dimensions
// for which that can fail. In the finishing statement it would be too late to pass through.
func (m *matcher) trials(dims []int) []*Mapping {
	var conditions []*expr
	for _, dim := range union(dims, nil) {
		if f := m.dimension(dim); f.Type.MayCheck() {
			conditions = append(conditions, compose("pg_catalog.concat(%s) IS NOT NULL", f.value))
		}
	}
	return m.filters(conditions)
}

// matchSource proves that the query's rows are those of the cube that pass the conditions it returns.
func (m *matcher) matchSource(s *pg.SelectStmt) []*expr {
	differs := func(table int, how string) {
		m.refuse(Refuse(DifferentSource, "cube %s and the query join %s %s", m.cube.Name, m.cube.Tables[table].Name.Name, how).
			WithHint("Create a cube with the FROM clause of this query."), s)
	}
	var residue []*expr
	var implied []*expr
	for _, theirs := range m.cube.source.joins {
		i := slices.IndexFunc(m.source.joins, func(j join) bool { return j.table == theirs.table })
		if i < 0 {
			m.leaveOut(theirs, s)
			continue
		}
		ours := m.source.joins[i]
		if ours.written != nil {
			m.block.Tables[ours.table] = relationName(ours.written)
		}
		switch {
		case ours.left && !theirs.left:
			differs(ours.table, "differently: an inner join has lost rows that a left join keeps")
		case ours.left && !sameSet(ours.on, theirs.on),
			!ours.left && len(subtract(theirs.on, m.source.where)) > 0:
			differs(ours.table, "on different conditions")
		case !ours.left && theirs.left && m.cube.matched[ours.table] == nil:
			differs(ours.table, "differently: a left join to a view or a subquery does not tell which rows matched")
		case !ours.left && theirs.left:
			implied, residue = append(implied, theirs.on...), append(residue, m.cube.matched[ours.table])
		}
	}
	return append(residue, m.beyondFilter(subtract(m.source.where, implied), s)...)
}

// leaveOut notes a table that the query lacks. Only a left join can have kept all the rows.
func (m *matcher) leaveOut(j join, s *pg.SelectStmt) {
	if m.block.LeftOut = append(m.block.LeftOut, j.table); !j.left {
		m.refuse(Refuse(DifferentSource, "cube %s has an inner join with %s, which may lose or repeat rows", m.cube.Name, m.cube.Tables[j.table].Name.Name).
			WithHint("Define the cube with a left join to the lookup table. It then serves both."), s)
	}
}

func (m *matcher) matchKeys() {
	m.block.Sets = m.sets
	for _, key := range m.keys {
		if key.find(isSubquery) != nil {
			m.refuse(unsupported("a subquery in GROUP BY"), key.node)
		}
		m.block.Keys = append(m.block.Keys, m.keyMapping(key))
	}
}

func columnsOf(e *expr) []*expr {
	var columns []*expr
	e.find(func(e *expr) bool {
		if isColumn(e) {
			intern(&columns, e)
		}
		return false
	})
	return columns
}

func itoa(i int) string { return strconv.Itoa(i) }
