package rewrite

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

var (
	timeKeys    = []uint32{oidDate, oidTimestamp, oidTimestamptz}
	integerKeys = []uint32{oidInt2, oidInt4, oidInt8}
)

// PartitionCandidate returns the dimension to make segments by, or -1: the one
// that partition_by names, or else the only one that is a date or a time.
func (c *Cube) PartitionCandidate() (dim int, err error) {
	if dim = c.partitionBy; dim >= 0 {
		if t := c.Fields[dim].Type; !slices.Contains(timeKeys, t.OID) && !slices.Contains(integerKeys, t.OID) {
			return -1, &Error{codeBadParameter, fmt.Sprintf("cannot partition by %s, which has type %s", c.Dimensions[dim], t.Name),
				"Name a dimension that is a date, a time bucket or an integer.", c.partitionOffset}
		}
		return dim, nil
	}
	for i := range c.Declared() {
		if !slices.Contains(timeKeys, c.Fields[i].Type.OID) {
			continue
		}
		if dim >= 0 {
			return -1, nil
		}
		dim = i
	}
	return dim, nil
}

// KeyIsTime reports whether segments are made by time, and not by an integer.
func (c *Cube) KeyIsTime() bool { return slices.Contains(timeKeys, c.Fields[c.Partition].Type.OID) }

// KeyIsDate reports whether they are made by date.
func (c *Cube) KeyIsDate() bool { return c.Fields[c.Partition].Type.OID == oidDate }

func (c *Cube) key() *expr { return c.dimensions[c.Partition] }

// A Selection is some segments, by their keys as text, or else some pages of the first table. The zero value is all rows.
type Selection struct {
	Only   bool
	Values []string
	Null   bool
	// FromPage is the first, and ToPage the one after the last, or 0 for no end.
	FromPage, ToPage int64
}

// within returns the condition for a row to be in the selected segments, if there is one.
func (c *Cube) within(s Selection) []*pg.Node {
	if !s.Only {
		return s.onPages()
	}
	var t template
	array := `{}`
	if len(s.Values) > 0 {
		array = `{"` + strings.Join(s.Values, `","`) + `"}` // dates and numbers hold no quotes
	}
	values := t.hole(pg.MakeAConstStrNode(array, 0)) + "::" + c.Fields[c.Partition].Type.Name + "[]"
	return []*pg.Node{c.keyIn(&t, values, fmt.Sprint(s.Null))}
}

func (s Selection) onPages() (conditions []*pg.Node) {
	bound := func(operator string, page int64) {
		if page > 0 {
			sql := fmt.Sprintf("%s.ctid OPERATOR(pg_catalog.%s) '(%d,0)'::pg_catalog.tid", tableAlias(0), operator, page)
			conditions = append(conditions, new(template).expression(sql))
		}
	}
	bound(">=", s.FromPage)
	bound("<", s.ToPage)
	return conditions
}

func (c *Cube) keyIn(t *template, array, null string) *pg.Node {
	key := t.hole(c.key().tree(tableColumn))
	return t.expression(fmt.Sprintf("%s OPERATOR(pg_catalog.=) ANY (%s) OR %s AND %[1]s IS NULL", key, array, null))
}

// KeysSQL returns a query for the segment key of each row of the source, not counting those that a lookup repeats,
// since without lookups an index may do. With only set, it takes an array of keys, and whether the NULL key is among them.
func (c *Cube) KeysSQL(only bool) (string, error) {
	var conditions []*pg.Node
	if only {
		conditions = append(conditions, c.keyIn(new(template), "$1", "$2"))
	}
	needless := slices.DeleteFunc(c.omissions(), func(o omission) bool { return o.isUsedBy(c.key()) })
	return c.query([]*pg.Node{c.key().tree(tableColumn)}, slices.Concat(needless...), conditions)
}

// A Trace is the segment key as an expression on the columns of one relation, whose alias is t0.
type Trace struct {
	Table   *Table
	SQL     string
	Columns []Column
	Bare    bool // it is just a column
	Uses    Uses
	// Others are the further relations that the rows come from.
	Others []*Table
}

// Trace writes a dimension over the first table, or returns nil if it uses another.
func (d *Definition) Trace(dim int) *Trace {
	key := d.dimensions[dim]
	tree := key.tree(tableColumn)
	trace := &Trace{Table: d.Tables[0], Bare: isColumn(key), Uses: usesOf(tree), Others: d.Tables[1:]}
	for _, c := range columnsOf(key) {
		if c.column.table != 0 || !trace.Table.isRelation() {
			return nil
		}
		trace.Columns = append(trace.Columns, trace.Table.column(c.column.name))
	}
	sql, refusal := deparse(selectOf(tree))
	if trace.SQL = strings.TrimPrefix(sql, "SELECT "); refusal != nil {
		return nil
	}
	return trace
}

// Through returns a draft whose only dimension is the traced key, over the query of the view that it was traced to.
func (t *Trace) Through(viewQuery string) (*Draft, error) {
	sql := "SELECT " + t.SQL + " FROM (" + strings.TrimSuffix(viewQuery, ";") + ") t0 GROUP BY 1"
	return NewDraft(&Command{Body: Piece{SQL: sql}})
}

// UsedColumns returns the columns of one table that the definition uses, under any of its names.
func (d *Definition) UsedColumns(oid uint32) []Column {
	var used []Column
	d.eachExpression(func(d *Definition, e *expr) {
		for _, c := range columnsOf(e) {
			if table := d.Tables[c.column.table]; table.OID == oid && table.isRelation() {
				used = appendNew(used, table.column(c.column.name))
			}
		}
	})
	return used
}
