package rewrite

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

func tableAlias(table int) string { return "t" + strconv.Itoa(table) }

func tableColumn(e *expr) *pg.Node {
	if isColumn(e) {
		return columnRef(tableAlias(e.column.table), e.column.name)
	}
	return nil
}

func escapePercent(s string) string { return strings.ReplaceAll(s, "%", "%%") }

// query selects values from the definition's source, less the given lookups, under further conditions.
func (d *Definition) query(values []*pg.Node, without []int, further []*pg.Node) (string, error) {
	text, refusal := deparse(selectNode(d.selection(values, without, further)))
	if refusal != nil {
		return "", refusal.asError()
	}
	return text, nil
}

func (d *Definition) selection(values []*pg.Node, without []int, further []*pg.Node) *pg.SelectStmt {
	var t template
	conjunction := func(conditions []*expr, further ...*pg.Node) string {
		var parts []string
		for _, c := range conditions {
			parts = append(parts, t.hole(c.tree(tableColumn)))
		}
		for _, c := range further {
			parts = append(parts, t.hole(c))
		}
		return cmp.Or(strings.Join(parts, " AND "), "true")
	}
	targets := make([]string, len(values))
	for i, v := range values {
		targets[i] = t.hole(v) + " AS " + quotedPrivate("c", i)
	}
	var sql strings.Builder
	sql.WriteString("SELECT " + list(targets) + " FROM ")
	for i, j := range d.source.joins {
		table := d.item(&t, j.table)
		switch {
		case slices.Contains(without, j.table):
		case j.left:
			sql.WriteString(" LEFT JOIN " + table + " ON " + conjunction(j.on))
		case i > 0:
			sql.WriteString(" CROSS JOIN " + table)
		default:
			sql.WriteString(table)
		}
	}
	sql.WriteString(" WHERE " + conjunction(d.source.where, further...))
	return t.query(sql.String()).GetSelectStmt()
}

// TypesSQL returns a query whose columns' types make Facts.Types.
func (d *Definition) TypesSQL() (string, error) {
	var values []*pg.Node
	for _, e := range d.typed() {
		values = append(values, e.tree(tableColumn))
	}
	return d.query(values, nil, nil)
}

// CountSQL returns a query that counts the source's rows.
func (c *Cube) CountSQL(s Selection) (string, error) { return c.countWithout(nil, s) }

func (c *Cube) countWithout(lookups []int, s Selection) (string, error) {
	return c.query([]*pg.Node{new(template).expression("pg_catalog.count(*)")}, lookups, c.within(s))
}

// CountsWithout returns, for each lookup that a query could leave out, a query
// that counts the source's rows without it. A left join loses no rows, so an
// equal count proves that it repeated none. The query is "" where no count can.
func (c *Cube) CountsWithout(s Selection) (map[int]string, error) {
	d := c.Definition
	queries := map[int]string{}
	for table, lookup := range d.source.joins {
		without := []int{table}
		uses := func(condition *expr) bool {
			return condition.find(func(e *expr) bool { return isColumn(e) && slices.Contains(without, e.column.table) }) != nil
		}
		for _, j := range d.source.joins {
			if slices.ContainsFunc(d.dependencies(j), uses) {
				without = appendNew(without, j.table)
			}
		}
		if !lookup.left || slices.ContainsFunc(d.source.where, uses) || slices.ContainsFunc(without, func(t int) bool { return !d.source.joins[t].left }) {
			continue // every query that is served has this table
		}
		if queries[table] = ""; s.Only && uses(c.key()) {
			continue
		}
		sql, err := c.countWithout(without, s)
		if err != nil {
			return nil, err
		}
		queries[table] = sql
	}
	return queries, nil
}
