package rewrite

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// finish rewrites the clauses that run after grouping, over a subquery with a
// column for each key and aggregate. HAVING becomes WHERE.
func (m *matcher) finish(s *pg.SelectStmt, sc *scope, outputs []field) *pg.SelectStmt {
	if m.checkGrouping(s, outputs); m.refusal != nil {
		return nil
	}
	grouped := func(n *pg.Node) *pg.Node {
		if n == nil {
			return nil
		}
		return m.overGroups(m.respell(sc.bind(n)))
	}
	// In ORDER BY and DISTINCT ON, a bare name is an output column first.
	sortKey := func(n *pg.Node) *pg.Node {
		if n.GetNode() == nil || n.GetAConst() != nil || hasField(outputs, bareName(n)) || n.GetString_() != nil {
			return n
		}
		if n = grouped(n); hasField(outputs, bareName(n)) {
			return columnRef("#", bareName(n))
		}
		return n
	}
	if having := s.GetHavingClause(); m.explicit && having != nil { // which the planner takes apart as it would an AND
		m.checkMerging(compose("%s AND true", m.respell(sc.bind(having))))
	}
	out := &pg.SelectStmt{
		Op: s.GetOp(), IntoClause: s.GetIntoClause(), WhereClause: grouped(s.GetHavingClause()),
		LimitOption: s.GetLimitOption(), LimitCount: grouped(s.GetLimitCount()), LimitOffset: grouped(s.GetLimitOffset()),
	}
	for _, f := range outputs {
		out.TargetList = append(out.TargetList, pg.MakeResTargetNodeWithNameAndVal(f.name, m.overGroups(f.value), 0))
	}
	for _, n := range s.GetSortClause() {
		out.SortClause = append(out.SortClause, mapNodes(n, sortKey))
	}
	for _, n := range s.GetWindowClause() {
		out.WindowClause = append(out.WindowClause, grouped(n))
	}
	if aggregates(s) {
		for _, n := range s.GetDistinctClause() {
			out.DistinctClause = append(out.DistinctClause, sortKey(n))
		}
	}
	if m.refusal != nil {
		return nil
	}
	out.FromClause = m.rows.query(`SELECT FROM (` + m.groupsSQL() + `) "#"`).GetSelectStmt().GetFromClause()
	return out
}

// checkGrouping refuses a block in which Postgres would group or collate otherwise than the rewrite.
func (m *matcher) checkGrouping(s *pg.SelectStmt, outputs []field) {
	for _, by := range s.GetSortClause() { // a key is grouped by the equality that goes with its ordering
		if op := by.GetSortBy().GetUseOp(); op != nil && !nameOf(op).isBuiltin("<", ">") {
			m.refuse(unsupported("ORDER BY with USING"), by)
		}
	}
	if m.explicit && m.respelled {
		m.refuse(unsupported("an expression twice in the grouping sets over a subquery"), s)
	}
	for _, key := range m.keys {
		if m.explicit && key.find(equatesColumns) != nil { // to Postgres, b = a is another key
			m.refuse(unsupported("a grouping set on an equality of columns"), key.node)
		}
	}
	for _, f := range outputs {
		if m.at.arm && forcesCollation(f.value) {
			m.refuse(unsupported("COLLATE in a side of a set operation"), f.value.node)
		}
	}
}

// forcesCollation reports whether e may have an explicit collation, which a column in its place would not.
func forcesCollation(e *expr) bool {
	if a, ok := aggregateOf(e); ok && !a.keepsCollation() {
		return false
	}
	return isCollate(e) || slices.ContainsFunc(e.args, forcesCollation)
}

// overGroups writes an expression over the columns of groupsSQL.
func (m *matcher) overGroups(whole *expr) *pg.Node {
	if m.explicit {
		m.checkMerging(whole)
	}
	return whole.tree(func(e *expr) *pg.Node {
		if outer := m.hostColumn(e); outer != nil {
			return outer
		}
		if m.followsFromKeys(e) {
			m.block.Sets[0] = append(m.block.Sets[0], intern(&m.keys, e))
			m.block.Keys = append(m.block.Keys, m.keyMapping(e))
		}
		if i := standsFor(m.keys, e, whole); i >= 0 && e.find(isOwnColumn) != nil {
			if m.explicit && e != whole && m.withinKey(e) {
				m.refuse(unsupported("an expression on a key that is part of another key of the grouping sets"), e.node)
			}
			return columnRef(private("k", i))
		}
		_, isAggregate := aggregateOf(e)
		switch {
		case isAggregate || e.node.GetGroupingFunc() != nil:
			if e != whole && forcesCollation(e) {
				m.refuse(unsupported("an expression on an aggregate with COLLATE"), e.node)
			}
			if e.find(isColumn) != nil && e.find(isOwnColumn) == nil {
				m.refuse(unsupported("an aggregate of the outer query in a subquery"), e.node)
			}
			i := intern(&m.aggregates, e)
			if i == len(m.results) {
				m.results = append(m.results, m.resultSQL(e))
			}
			return columnRef(private("a", i))
		case isSubquery(e):
			if m.at.enclosed { // its references to this block's columns could find an outer query's
				m.refuse(unsupported("a subquery in the outputs of a nested aggregate"), e.node)
			}
			return selectNode(m.step.query(e.node.GetSelectStmt(), place{ctes: e.subquery, enclosed: true}))
		case isColumn(e) && e.column.table >= 0:
			m.refuse(Refuse(UnsupportedAggregate, "%s is neither a group key nor inside an aggregate that cubes serve", e), e.node)
		case isColumn(e):
			m.refuseColumn(e)
		}
		return nil
	})
}

// followsFromKeys picks out a guest's column that is not a key, which is valid only if its primary key is one.
func (m *matcher) followsFromKeys(e *expr) bool {
	return isGuestColumn(e) && !m.explicit && indexOf(m.keys, e) < 0 && !m.withinKey(e) &&
		slices.ContainsFunc(m.keys, func(key *expr) bool { return isColumn(key) && key.column.table == e.column.table })
}

func (m *matcher) resultSQL(e *expr) string {
	if a, ok := aggregateOf(e); ok {
		return m.aggregateSQL(a)
	}
	return m.bySet("integer", func(set []int) string {
		bits := 0
		for _, arg := range e.args {
			key := indexOf(m.keys, arg)
			if key < 0 {
				m.refuse(unsupported("GROUPING of a key under another spelling"), e.node)
			}
			if bits <<= 1; !slices.Contains(set, key) {
				bits |= 1
			}
		}
		return itoa(bits)
	})
}

// bySet returns SQL for a value that depends on the row's grouping set alone.
func (m *matcher) bySet(typ string, value func(set []int) string) string {
	values := make([]string, len(m.sets))
	for i, set := range m.sets {
		values[i] = value(set)
	}
	if len(values) == 1 {
		return "'" + values[0] + "'::" + typ
	}
	return fmt.Sprintf(`('{%s}'::%s[])["#set"]`, strings.Join(values, ","), typ)
}

// keySQL computes a key again, from the dimension values of one of the group's
// cells. That gives it the type, modifier and collation that it had.
func (m *matcher) keySQL(i int) string {
	key := m.keys[i]
	sql := m.rows.hole(m.overDimensions(key, m.step))
	everywhere := !slices.ContainsFunc(m.sets, func(set []int) bool { return !slices.Contains(set, i) })
	dim := indexOf(m.cube.dimensions, key)
	shared := slices.ContainsFunc(m.block.Keys, func(other *Mapping) bool {
		return other != m.block.Keys[i] && slices.Contains(other.Dims, dim)
	})
	if everywhere || dim >= 0 && !shared { // such a dimension arrives NULL in subtotals
		return sql
	}
	// Unlike CASE, a subquery keeps a domain and a modifier.
	return "(SELECT " + sql + " WHERE " + m.bySet("boolean", func(set []int) string { return fmt.Sprint(slices.Contains(set, i)) }) + ")"
}

// groupsSQL returns the query that makes the block's groups from the scan's arrays.
func (m *matcher) groupsSQL() string {
	var targets []string
	var dims []int
	for i, key := range m.block.Keys {
		if len(key.Dims) > 0 {
			dims, m.keySQLs[i] = union(dims, key.Dims), m.keySQL(i)
			targets = append(targets, m.keySQLs[i]+" AS "+quotedPrivate("k", i))
		}
	}
	for i, sql := range m.results {
		targets = append(targets, sql+" AS "+quotedPrivate("a", i))
	}

	columns := m.dimensionColumns(dims, Param{Part: KeyValues, Block: m.block})
	for i := range m.block.Stored {
		columns = append(columns, paramColumn{private("m", i), Param{Type: m.block.storedType(i), Part: StoredValues, Index: i, Block: m.block}})
	}
	if len(m.sets) > 1 {
		columns = append(columns, paramColumn{"#set", Param{Type: int4Type, Part: SetNumbers, Block: m.block}})
	}
	if len(m.details) > 0 || len(columns) == 0 {
		columns = append(columns, paramColumn{"#row", Param{Type: int4Type, Part: RowNumbers, Block: m.block}})
	}
	rows, join := m.step.rows(columns), "FULL"
	if len(m.borrowed) > 0 {
		rows, join = m.forHostRow(rows, columns), "LEFT"
	}
	sql := "SELECT " + list(targets) + " FROM " + rows + ` "#"`
	if len(m.details) == 0 {
		return sql
	}
	// The planner cannot see how long the arrays are. A fenced full join keeps it from a nested loop.
	for i := range m.details {
		sql += fmt.Sprintf(` %s JOIN (%s) %s ON "#row" OPERATOR(pg_catalog.=) %[3]s."#of"`, join, m.detailSQL(i), quotedPrivate("detail", i))
	}
	return sql + " OFFSET 0"
}
