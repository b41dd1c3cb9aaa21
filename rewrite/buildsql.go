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

// An omission is a lookup that a query could leave out, followed by those that are joined through it.
type omission []int

func (o omission) isUsedBy(e *expr) bool {
	return e.find(func(e *expr) bool { return isColumn(e) && slices.Contains(o, e.column.table) }) != nil
}

func (d *Definition) omissions() (all []omission) {
	for table := range d.source.joins {
		o := omission{table}
		for _, j := range d.source.joins {
			if slices.ContainsFunc(d.dependencies(j), o.isUsedBy) {
				o = appendNew(o, j.table)
			}
		}
		if !slices.ContainsFunc(d.source.where, o.isUsedBy) && !slices.ContainsFunc(o, func(t int) bool { return !d.source.joins[t].left }) {
			all = append(all, o)
		}
	}
	return all
}

// A Lookup is a left join that a query could leave out, if it repeats no row.
type Lookup struct {
	Table int
	// Count counts the selected rows without it. A left join loses no rows, so an equal count proves that it
	// repeated none. It is "" where no count can.
	Count string
	// Facts are a query with it and one without. They have one plan if the planner can prove the same.
	Facts [2]string
}

// Lookups returns those of the cube, for a selection of its rows.
func (c *Cube) Lookups(s Selection) (all []Lookup, err error) {
	query := func(value string, without omission, conditions []*pg.Node) (sql string) {
		if err == nil {
			sql, err = c.query([]*pg.Node{new(template).expression(value)}, without, conditions)
		}
		return sql
	}
	facts := "pg_catalog.count(" + tableAlias(0) + ".*)" // or only one of the two could do with an index
	for _, o := range c.omissions() {
		lookup := Lookup{Table: o[0], Facts: [2]string{query(facts, nil, nil), query(facts, o, nil)}}
		if !s.Only || !o.isUsedBy(c.key()) {
			lookup.Count = query("pg_catalog.count(*)", o, c.within(s))
		}
		all = append(all, lookup)
	}
	return all, err
}
