package rewrite

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// listing returns the Rendering of the query that write gave, or nil. It must have a row for each id.
func (f *setFinisher) listing(s *pg.SelectStmt) *Rendering {
	if !f.algebra.PerID || f.query.grouping != nil || s.GetHavingClause() != nil {
		return nil
	}
	r := &renderer{Rendering: &Rendering{Algebra: &f.algebra}}
	return r.render(s, func(value *pg.Node, format string) Output {
		l, used := &LabelExpr{Key: -1}, columnsIn(value)
		var columns []paramColumn
		for i, c := range f.writer.columns {
			if name := private("c", i); used[name] {
				l.Key, columns = i, append(columns, paramColumn{name, Param{Type: c.typ, Part: TupleValues}})
			}
		}
		if r.ok = r.ok && len(columns) <= 1; len(columns) == 1 && columnName(value) != "" {
			// Only Postgres can sort text.
			if t := columns[0].Type; !t.Domain && (slices.Contains(figureTypes, t.OID) || t.OID == oidText && format == asItIs) {
				return Output{Figure: Figure{Stored: l.Key, Type: t.OID}}
			}
		}
		step, t := f.step.another(), template{}
		return r.label(l, value, step, &t, fmt.Sprintf(format, t.hole(value))+" FROM "+step.numbered(columns))
	})
}
