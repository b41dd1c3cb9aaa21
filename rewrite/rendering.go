package rewrite

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// A Rendering gives a statement's rows with no finishing statement: straight from the scan of its one Block, or from the
// columns of an Algebra. There is one if each output is a figure or a label, and all that is left to do is to sort and cut.
type Rendering struct {
	Block   *Block
	Algebra *Algebra
	Outputs []Output
	Order   []Ordering
	Labels  []*LabelExpr // of both
	// Limit is negative if there is none.
	Offset, Limit int
}

// An Output is a label, or if it has none, a Figure.
type Output struct {
	Label *LabelExpr
	Figure
}

// A Figure is one of a block's Stored measures or of an algebra's Columns, shown as it is. Or it is an average.
type Figure struct {
	Stored int
	Type   uint32 // of those values
	// IsAverage divides them by the block's Stored[Count], which gives a numeric.
	IsAverage bool
	Count     int
}

// figureTypes are those whose text depends on no setting.
var figureTypes = []uint32{oidInt2, oidInt4, oidInt8, oidNumeric}

// Shown returns the type that a client gets.
func (f Figure) Shown() uint32 {
	if f.IsAverage {
		return oidNumeric
	}
	return f.Type
}

// An Ordering is one term of ORDER BY. A label's values are ranks, which already follow the direction.
type Ordering struct {
	Output
	Descending, NullsFirst bool
}

// A LabelExpr gives a label. It is an expression on the grouping set and one key of a block, or on one column of an algebra.
// Its Step takes their TupleValues and SetNumbers, and returns for each row its number from 1 and the label.
type LabelExpr struct {
	Mapping
	Key int // or -1
	// Alike gives, for each grouping set, the first in which the label has the same values.
	Alike []int
	// Sets is equal for labels whose grouping sets are alike in the same way.
	Sets string
}

// A renderer writes a Rendering, which counts only if it is still ok in the end.
type renderer struct {
	*Rendering
	ok bool
}

// An outputWriter turns an expression of a finishing query into an output. A label gives the value of the format.
type outputWriter func(value *pg.Node, format string) Output

const asItIs = "%s"

// render returns the rendering of a finishing query that neither filters nor groups, or nil.
func (r *renderer) render(s *pg.SelectStmt, output outputWriter) *Rendering {
	r.ok = s.GetDistinctClause() == nil && !hasWindows(s) && s.GetLimitOption() != pg.LimitOption_LIMIT_OPTION_WITH_TIES
	r.Offset, r.Limit = max(r.bound(s.GetLimitOffset()), 0), r.bound(s.GetLimitCount())
	for _, target := range s.GetTargetList() {
		r.Outputs = append(r.Outputs, output(target.GetResTarget().GetVal(), asItIs))
	}
	for _, n := range s.GetSortClause() {
		r.Order = append(r.Order, r.ordering(n.GetSortBy(), s.GetTargetList(), output))
	}
	if !r.ok {
		return nil
	}
	return r.Rendering
}

// bound reads a LIMIT or an OFFSET. It returns -1 for none.
func (r *renderer) bound(n *pg.Node) int {
	if n == nil || n.GetAConst().GetIsnull() {
		return -1
	}
	number := n.GetAConst().GetIval()
	r.ok = r.ok && number != nil && number.GetIval() >= 0
	return int(number.GetIval())
}

func (r *renderer) ordering(by *pg.SortBy, targets []*pg.Node, output outputWriter) Ordering {
	value := by.GetNode()
	for i, target := range targets {
		if int(by.GetNode().GetAConst().GetIval().GetIval()) == i+1 || bareName(by.GetNode()) == target.GetResTarget().GetName() {
			value = target.GetResTarget().GetVal()
		}
	}
	descending, nulls := by.GetSortbyDir() == pg.SortByDir_SORTBY_DESC, by.GetSortbyNulls()
	nullsFirst := nulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && nulls != pg.SortByNulls_SORTBY_NULLS_LAST
	direction := map[bool]string{true: " DESC"}[descending] + " NULLS " + map[bool]string{true: "FIRST", false: "LAST"}[nullsFirst]
	o := Ordering{Output: output(value, "pg_catalog.dense_rank() OVER (ORDER BY %s"+direction+")")}
	if r.ok = r.ok && by.GetUseOp() == nil; o.Label == nil {
		o.Descending, o.NullsFirst = descending, nullsFirst
	}
	return o
}

// label completes the label for a value, given its SQL up to the end of the subquery that it reads.
func (r *renderer) label(l *LabelExpr, value *pg.Node, step *stepBuilder, t *template, sql string) Output {
	if r.ok = r.ok && !holds(value, is[*pg.SubLink]); r.ok {
		var refusal *Refusal
		l.Step, refusal = step.step(t.query(`SELECT "#n", ` + sql + ` "#"`))
		r.Labels, r.ok = append(r.Labels, l), refusal == nil
	}
	return Output{Label: l}
}

// columnsIn returns the names of the finishing query's columns that a value uses.
func columnsIn(value *pg.Node) map[string]bool {
	used := map[string]bool{}
	walk(value, func(m proto.Message) { used[columnName(m)] = true })
	return used
}

// columnName returns the last name in a column reference, or "".
func columnName(m proto.Message) string {
	if node, ok := m.(*pg.Node); ok && node.GetColumnRef() != nil {
		return lastWord(node.GetColumnRef().GetFields())
	}
	return ""
}
