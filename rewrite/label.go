package rewrite

import (
	"fmt"
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// rendering returns that of the query which finish wrote, or nil.
func (m *matcher) rendering(s *pg.SelectStmt) *Rendering {
	if m.block.Join != nil || m.block.Details != nil || s.GetWhereClause() != nil {
		return nil
	}
	r := &renderer{Rendering: &Rendering{Block: m.block}}
	return r.render(s, func(value *pg.Node, format string) Output {
		for i, sql := range m.results {
			if f, ok := m.figures[sql]; ok && columnName(value) == private("a", i) {
				r.ok = r.ok && slices.Contains(figureTypes, f.Type)
				return Output{Figure: f}
			}
		}
		return m.label(r, value, format)
	})
}

// noteAverage records that some SQL is the quotient of two others, if both are figures, and returns it.
func (m *matcher) noteAverage(sql, sum, count string) string {
	if total, ok := m.figures[sum]; ok {
		if rows, ok := m.figures[count]; ok {
			m.figures[sql] = Figure{Stored: total.Stored, Type: total.Type, IsAverage: true, Count: rows.Stored}
		}
	}
	return sql
}

// label is for an expression over the columns of groupsSQL.
func (m *matcher) label(r *renderer, value *pg.Node, format string) Output {
	l, used := &LabelExpr{Key: -1}, columnsIn(value)
	columns, written := []string{`"#n"`}, []*pg.Node{value}
	var telling []int // the keys whose presence in a set matters
	for _, i := range slices.Sorted(maps.Keys(m.keySQLs)) {
		if used[private("k", i)] {
			r.ok = r.ok && l.Key < 0
			l.Key, l.Dims, telling = i, m.block.Keys[i].Dims, append(telling, i)
			columns, written = append(columns, m.keySQLs[i]+" AS "+quotedPrivate("k", i)), append(written, m.keys[i].tree(asWritten))
		}
	}
	for i, e := range m.aggregates {
		if used[private("a", i)] {
			r.ok = r.ok && e.node.GetGroupingFunc() != nil
			columns = append(columns, m.results[i]+" AS "+quotedPrivate("a", i))
			for _, arg := range e.args {
				telling = append(telling, indexOf(m.keys, arg))
			}
		}
	}
	l.Uses = usesOf(written...)
	l.sortSets(m.sets, telling)

	step, t := m.step.another(), template{holes: slices.Clone(m.rows.holes)}
	rows := step.numbered(append(m.dimensionColumns(l.Dims, Param{Part: TupleValues}), paramColumn{"#set", Param{Type: int4Type, Part: SetNumbers}}))
	return r.label(l, value, step, &t, fmt.Sprintf(format, t.hole(value))+` FROM (SELECT `+list(columns)+` FROM `+rows+` "#")`)
}

// sortSets takes sets to be alike if they have the same ones of some keys.
func (l *LabelExpr) sortSets(sets [][]int, keys []int) {
	firsts := map[string]int{}
	for i, set := range sets {
		present := fmt.Sprint(slices.DeleteFunc(slices.Clone(keys), func(key int) bool { return !slices.Contains(set, key) }))
		if _, ok := firsts[present]; !ok {
			firsts[present], l.Sets = i, l.Sets+fmt.Sprint(i, present)
		}
		l.Alike = append(l.Alike, firsts[present])
	}
}
