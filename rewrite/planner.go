package rewrite

import (
	"slices"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

// Options is what a plan depends on besides its statement.
type Options struct {
	Cubes []*Cube
	// Cost estimates a scan over some dimensions. The cheapest cube that matches serves.
	Cost func(c *Cube, dims []int) int
	// Types answers an earlier plan's Untyped.
	Types map[string]uint32
	// Shapes answers an earlier plan's Unshaped.
	Shapes map[string]Shape
	// TimeZone is the session's. It only helps to choose among time buckets.
	TimeZone string
	// Plain leaves sets of ids, and joins to anything but the cubes' own tables, to Postgres.
	Plain bool
}

// Plan serves every block of s that one of the cubes covers.
func (s *Statement) Plan(o Options) (*Plan, *Refusal) {
	p := &planner{Options: o, statement: s, budget: maxAttempts, finished: map[*pg.SelectStmt]func(*pg.SelectStmt) *Rendering{}}
	finish := &stepBuilder{planner: p, inline: s.Form == Copy}
	tree := finish.node(s.tree, place{ctes: &withList{}})
	if len(p.unshaped) > 0 {
		return &Plan{Unshaped: union(p.unshaped, nil)}, nil
	}
	if len(finish.found.Blocks) == 0 {
		if p.refusal == nil {
			return nil, Refuse(NotAggregate, "the statement has no GROUP BY, DISTINCT or aggregate")
		}
		return nil, p.refusal
	}
	var refusal *Refusal
	if finish.found.Finish, refusal = finish.step(tree); refusal != nil {
		return nil, refusal
	}
	var mappings []*Mapping
	for _, b := range finish.found.Blocks {
		mappings = append(mappings, b.Mappings()...)
	}
	// With no finishing statement, no step would read a parameter that is in no mapping, and find it invalid.
	if top := tree.GetSelectStmt(); s.Form == Select && len(finish.found.Reads) == 0 && p.finished[top] != nil && takeAll(mappings, s.Params) {
		render := p.finished[top]
		finish.found.Rendering = sync.OnceValue(func() *Rendering { return render(top) })
	}
	p.finished, p.Cost = nil, nil // the plan keeps the planner, which must not keep these
	return &finish.found, nil
}

// planner holds what all the steps of one plan share.
type planner struct {
	Options
	statement   *Statement
	refusal     *Refusal // of the block that came nearest
	budget      int      // of attempts, since nested blocks multiply them
	unshaped    []string
	setsRefused bool // a query on sets of ids was refused, so its parts are not served as lists of ids
	// finished holds each query that cubes serve, with a way to render it should it be the whole statement.
	finished map[*pg.SelectStmt]func(*pg.SelectStmt) *Rendering
}

// A stepBuilder rewrites the tree of one Step, and gathers its parameters.
type stepBuilder struct {
	*planner
	inline bool // parameters are read from settings
	params []Param
	found  Plan
	live   bool // the step reads a relation
}

// A place is where in a statement a query stands.
type place struct {
	ctes *withList
	// enclosed is set where the columns of an outer query are visible.
	enclosed bool
	// arm is set on a side of a set operation.
	arm bool
	// host is that of the query whose columns are visible, and beside that of the query whose own clause this is.
	host, beside *host
}

// another returns a builder for a further step of the plan.
func (sb *stepBuilder) another() *stepBuilder { return &stepBuilder{planner: sb.planner} }

// fork returns a builder for an attempt, which is adopted or dropped whole.
func (sb *stepBuilder) fork() *stepBuilder {
	return &stepBuilder{planner: sb.planner, inline: sb.inline, params: slices.Clip(sb.params)}
}

func (sb *stepBuilder) adopt(attempt *stepBuilder) {
	sb.params, sb.live = attempt.params, sb.live || attempt.live
	sb.note(attempt.found)
}

func (sb *stepBuilder) note(found Plan) {
	sb.found.Blocks = append(sb.found.Blocks, found.Blocks...)
	sb.found.Calls = append(sb.found.Calls, found.Calls...)
	sb.found.Reads = append(sb.found.Reads, found.Reads...)
	sb.found.Untyped = append(sb.found.Untyped, found.Untyped...)
	sb.found.LiveSteps += found.LiveSteps
}

func (sb *stepBuilder) step(tree *pg.Node) (*Step, *Refusal) {
	if sb.statement.Params+len(sb.params) > maxParams {
		return nil, Refuse(TooLarge, "the rewritten statement needs more than %d parameters", maxParams)
	}
	if sb.live {
		sb.found.LiveSteps++
	}
	sql, refusal := deparse(tree)
	return &Step{SQL: sql, Params: sb.params, Live: sb.live}, refusal
}

func (sb *stepBuilder) node(n *pg.Node, at place) *pg.Node {
	return mapChildren(n, func(child proto.Message) proto.Message { return sb.rewrite(child, at) })
}

// rewrite returns a copy of m in which the blocks that cubes cover read parameters instead of tables.
func (sb *stepBuilder) rewrite(m proto.Message, at place) proto.Message {
	switch m := m.(type) {
	case *pg.SelectStmt:
		return sb.query(m, at)
	case *pg.InsertStmt:
		inner := place{ctes: at.ctes.extend(m.GetWithClause())}
		out := mapChildren(m, func(child proto.Message) proto.Message {
			if is[*pg.RangeVar](child) { // the target
				return child
			}
			return sb.rewrite(child, inner)
		})
		out.WithClause = sb.with(m.GetWithClause(), inner)
		return out
	case *pg.RangeVar:
		sb.read(m, at.ctes)
		return m
	case *pg.IntoClause, *pg.WithClause:
		return m
	case *pg.Node:
		if at.beside != nil && at.beside.item == m {
			return m
		}
	case *pg.JoinExpr: // its condition may not see the host
		return mapChildren(m, func(child proto.Message) proto.Message {
			if child == m.GetQuals() {
				return sb.rewrite(child, place{ctes: at.ctes, enclosed: at.enclosed})
			}
			return sb.rewrite(child, at)
		})
	case *pg.SubLink:
		at.enclosed, at.host = true, at.beside
	case *pg.RangeSubselect:
		if m.GetLateral() {
			at.enclosed, at.host = true, at.beside
		}
	}
	return mapChildren(m, func(child proto.Message) proto.Message { return sb.rewrite(child, at) })
}

func (sb *stepBuilder) read(rv *pg.RangeVar, ctes *withList) {
	if with := ctes.lookup(rv); with != nil {
		with.used = true
		return
	}
	sb.found.Reads, sb.live = append(sb.found.Reads, relationName(rv)), true
}

func (sb *stepBuilder) query(s *pg.SelectStmt, at place) *pg.SelectStmt {
	at.ctes = at.ctes.extend(s.GetWithClause())
	var out *pg.SelectStmt
	if !sb.Plain {
		out = sb.serveSets(s, at)
	}
	if out == nil && s.GetOp() == pg.SetOperation_SETOP_NONE && isBlock(s) {
		if out = sb.serveAsHost(s, at); out == nil {
			out = sb.serve(s, at)
		}
	}
	if at.arm = s.GetOp() != pg.SetOperation_SETOP_NONE; out == nil {
		inner := at
		inner.beside = sb.hostOf(s, at)
		out = mapChildren(s, func(child proto.Message) proto.Message { return sb.rewrite(child, inner) })
		if h := inner.beside; h != nil {
			inner.beside = nil
			sb.placeHost(out.GetFromClause(), h, inner)
		}
	}
	out.WithClause = sb.with(s.GetWithClause(), at)
	return out
}

// with rewrites the CTEs that are still read, and drops the others. A CTE is
// read only by what follows it, so they are taken last to first.
func (sb *stepBuilder) with(clause *pg.WithClause, at place) *pg.WithClause {
	out := &pg.WithClause{Recursive: clause.GetRecursive()}
	w := at.ctes
	for _, cte := range slices.Backward(clause.GetCtes()) {
		inner := place{ctes: w.outer, enclosed: at.enclosed}
		if w.recursive {
			inner.ctes = at.ctes
		}
		if w.used || w.recursive {
			out.Ctes = slices.Insert(out.Ctes, 0, mapChildren(cte, func(m proto.Message) proto.Message { return sb.rewrite(m, inner) }))
		}
		w = w.outer
	}
	if out.Ctes == nil {
		return nil
	}
	return out
}
