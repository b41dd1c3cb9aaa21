package rewrite

import (
	"fmt"
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// A Rendering gives a statement's rows straight from the scan of its one block, with no finishing statement.
// There is one if each output is a Figure or a label, and all that is left to do is to sort and cut.
type Rendering struct {
	Block   *Block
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

// A Figure is one of a block's Stored measures, or an average: such a sum over such a count.
type Figure struct {
	Stored    int
	IsAverage bool
	Count     int
}

// An Ordering is one term of ORDER BY. A label's values are ranks, which already follow the direction.
type Ordering struct {
	Output
	Descending, NullsFirst bool
}

// A LabelExpr gives a label: it is an expression on at most one key, and on the grouping set. Its Step takes the TupleValues of that key,
// with SetNumbers, and returns for each its number from 1 and the expression's value.
type LabelExpr struct {
	Mapping
	Key int // or -1
	// Alike gives, for each grouping set, the first in which the label has the same values.
	Alike []int
	// Sets is equal for labels whose grouping sets are alike in the same way.
	Sets string
}

// FigureType returns the type of a figure's values.
func (b *Block) FigureType(f Figure) uint32 {
	if f.IsAverage {
		return oidNumeric
	}
	return b.storedType(f.Stored).OID
}

func (b *Block) storedType(i int) Type {
	if measure := b.Stored[i].Measure; measure != CountRows {
		return b.Cube.Measures[measure].result
	}
	return int8Type
}

// noteAverage records that some SQL is the quotient of two others, if both are figures, and returns it.
func (m *matcher) noteAverage(sql, sum, count string) string {
	if total, ok := m.figures[sum]; ok {
		if rows, ok := m.figures[count]; ok {
			m.figures[sql] = Figure{Stored: total.Stored, IsAverage: true, Count: rows.Stored}
		}
	}
	return sql
}

// rendering returns that of the query which finish wrote, or nil.
func (m *matcher) rendering(s *pg.SelectStmt) *Rendering {
	b := m.block
	if b.Join != nil || b.Details != nil || s.GetWhereClause() != nil || s.GetDistinctClause() != nil || hasWindows(s) {
		return nil
	}
	r := renderer{matcher: m, Rendering: &Rendering{Block: b}, ok: s.GetLimitOption() != pg.LimitOption_LIMIT_OPTION_WITH_TIES}
	r.Offset, r.Limit = max(r.bound(s.GetLimitOffset()), 0), r.bound(s.GetLimitCount())
	for _, target := range s.GetTargetList() {
		r.Outputs = append(r.Outputs, r.output(target.GetResTarget().GetVal(), "%s"))
	}
	for _, n := range s.GetSortClause() {
		r.Order = append(r.Order, r.ordering(n.GetSortBy(), s.GetTargetList()))
	}
	// No step would read a parameter that is in no mapping, and so none would find it invalid.
	if !r.ok || !takeAll(b.Mappings(), m.step.statement.Params) {
		return nil
	}
	return r.Rendering
}

// A renderer writes a Rendering, which counts only if it is still ok in the end.
type renderer struct {
	*matcher
	*Rendering
	ok bool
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

func (r *renderer) ordering(by *pg.SortBy, targets []*pg.Node) Ordering {
	value := by.GetNode()
	for i, target := range targets {
		if int(by.GetNode().GetAConst().GetIval().GetIval()) == i+1 || bareName(by.GetNode()) == target.GetResTarget().GetName() {
			value = target.GetResTarget().GetVal()
		}
	}
	descending, nulls := by.GetSortbyDir() == pg.SortByDir_SORTBY_DESC, by.GetSortbyNulls()
	nullsFirst := nulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && nulls != pg.SortByNulls_SORTBY_NULLS_LAST
	direction := map[bool]string{true: " DESC"}[descending] + " NULLS " + map[bool]string{true: "FIRST", false: "LAST"}[nullsFirst]
	o := Ordering{Output: r.output(value, "pg_catalog.dense_rank() OVER (ORDER BY %s"+direction+")")}
	if r.ok = r.ok && by.GetUseOp() == nil; o.Label == nil {
		o.Descending, o.NullsFirst = descending, nullsFirst
	}
	return o
}

// figureTypes are those whose text depends on no setting.
var figureTypes = []uint32{oidInt2, oidInt4, oidInt8, oidNumeric}

// output is for an expression over the columns of groupsSQL. If it is a label, that gives the value of format.
func (r *renderer) output(value *pg.Node, format string) Output {
	for i, sql := range r.results {
		if f, ok := r.figures[sql]; ok && groupColumn(value) == private("a", i) {
			r.ok = r.ok && slices.Contains(figureTypes, r.block.storedType(f.Stored).OID)
			return Output{Figure: f}
		}
	}
	label := r.label(value, format)
	r.Labels = append(r.Labels, label)
	return Output{Label: label}
}

// groupColumn returns the name of the column of groupsSQL that n is, if it is one.
func groupColumn(n proto.Message) string {
	if node, ok := n.(*pg.Node); ok && node.GetColumnRef() != nil {
		return lastWord(node.GetColumnRef().GetFields())
	}
	return ""
}

func (r *renderer) label(value *pg.Node, format string) *LabelExpr {
	used := map[string]bool{}
	walk(value, func(m proto.Message) { used[groupColumn(m)] = true })
	l, columns, written := &LabelExpr{Key: -1}, []string{`"#n"`}, []*pg.Node{value}
	var telling []int // the keys whose presence in a set matters
	for _, i := range slices.Sorted(maps.Keys(r.keySQLs)) {
		if used[private("k", i)] {
			r.ok = r.ok && l.Key < 0
			l.Key, l.Dims, telling = i, r.block.Keys[i].Dims, append(telling, i)
			columns, written = append(columns, r.keySQLs[i]+" AS "+quotedPrivate("k", i)), append(written, r.keys[i].tree(asWritten))
		}
	}
	for i, e := range r.aggregates {
		if used[private("a", i)] {
			r.ok = r.ok && e.node.GetGroupingFunc() != nil
			columns = append(columns, r.results[i]+" AS "+quotedPrivate("a", i))
			for _, arg := range e.args {
				telling = append(telling, indexOf(r.keys, arg))
			}
		}
	}
	if r.ok = r.ok && !holds(value, is[*pg.SubLink]); !r.ok {
		return l
	}
	l.Uses = usesOf(written...)
	l.sortSets(r.sets, telling)

	step, t := r.step.another(), template{holes: slices.Clone(r.rows.holes)}
	rows := step.numbered(append(r.dimensionColumns(l.Dims, Param{Part: TupleValues}), paramColumn{"#set", Param{Type: int4Type, Part: SetNumbers}}))
	var refusal *Refusal
	l.Step, refusal = step.step(t.query(`SELECT "#n", ` + fmt.Sprintf(format, t.hole(value)) + ` FROM (SELECT ` + list(columns) + ` FROM ` + rows + ` "#") "#"`))
	r.ok = refusal == nil
	return l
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
