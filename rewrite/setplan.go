package rewrite

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

const (
	// maxRelations bounds the tables and subqueries of one query on sets, with its CTEs written out.
	maxRelations = 128
	// maxColumnSize bounds the expression behind a column, which can double with each subquery.
	maxColumnSize = 1000
)

// A setPlanner tries one query as an Algebra. It binds the query to a tree of relations, which
// settles each scan's id. Then it finds the keys that each scan needs, chooses the cubes, and writes the SQL.
// It keeps the first refusal and then does harmless work.
type setPlanner struct {
	binder
	step    *stepBuilder
	at      place
	algebra Algebra

	outermost *pg.SelectStmt
	borrowed  []field // from the host

	refs      []setRef // by the table of a column
	exprs     map[refKey]*expr
	slots     Slot
	relations int
	sorted    bool // a subquery has an ORDER BY, which is lost
	windowed  bool // a subquery has a window, whose rows a later join must not change

	scans     []*SetScan
	guests    []*SetGuest
	questions []*Question
	combines  bool // sets meet in a join, a subquery or a set operation
	groups    bool
	// needsValues is set if the query would compute with the ids themselves.
	needsValues bool
	// repeats is the refusal that stands unless the scans turn out to have each id once in a key row.
	repeats *Refusal
}

// serveSets returns s as sets of ids would answer it, or nil. With a result, it has adopted the attempt.
func (sb *stepBuilder) serveSets(s *pg.SelectStmt, at place) *pg.SelectStmt {
	if sb.budget <= 0 || !sb.mayUseSets(s, at.ctes) {
		return nil
	}
	p := &setPlanner{step: sb.fork(), at: at, outermost: s, exprs: map[refKey]*expr{}}
	q := p.query(s, at.ctes)
	if p.refusal != nil {
		return nil
	}
	f := p.newFinisher(s, q)
	if p.refusal != nil || !p.gather(q.rows, map[SetRelation]bool{}) || p.scans == nil {
		return nil
	}
	// An id that is a dimension too leaves the query to the other matcher, unless sets are combined.
	ours := slices.ContainsFunc(p.scans, func(scan *SetScan) bool { return scan.fitness(scan.id) == onlyID })
	switch {
	case p.combines || p.groups && ours:
	case ours && isBlock(s) && holds(s, is[*pg.NullTest]): // a plain count, which may test its id
		if out := sb.serve(s, at); out != nil {
			return out
		}
		ours = false
	default:
		return nil
	}
	sb.budget--
	out := p.write(f)
	if p.refusal != nil {
		// For a plain GROUP BY, the other matcher's advice to make the id a dimension is better.
		if plain := !p.combines && q.group != nil; ours && (!plain || p.refusal.Reason == MissingDimension) {
			sb.noteSetRefusal(p.refusal)
		}
		return nil
	}
	if p.algebra.PerID && sb.setsRefused { // the query around it may keep a few ids, which Postgres could find by an index
		return nil
	}
	sb.adopt(p.step)
	sb.finished[out] = f.listing
	return out
}

// noteSetRefusal keeps the refusal of the outermost query on sets.
func (sb *stepBuilder) noteSetRefusal(r *Refusal) {
	if r == declined || sb.setsRefused {
		return
	}
	if r.Reason == UnsupportedSQL { // or advice about the id would outrank it
		r = &Refusal{Reason: UnsupportedSets, Detail: r.Detail, Hint: r.Hint}
	}
	sb.refusal, sb.setsRefused = nearer(sb.refusal, r), true
}

// mayUseSets is a quick test. It fails a query on plain tables that names no id, or only counts it.
func (sb *stepBuilder) mayUseSets(s *pg.SelectStmt, ctes *withList) bool {
	var ids []string
	found := false
	for _, cube := range sb.Cubes {
		for _, m := range cube.Measures {
			if m.Op == Distinct {
				found = found || len(cube.respelled().views) > 0 // the tables behind it have other names for the id
				for _, c := range columnsOf(cube.inputs[m.input].value) {
					ids = append(ids, c.column.name)
				}
			}
		}
	}
	var visit func(proto.Message)
	visit = func(m proto.Message) {
		switch m := m.(type) {
		case *pg.SelectStmt:
			found = true
		case *pg.RangeVar:
			found = found || ctes.lookup(m) != nil || m.GetAlias().GetColnames() != nil
		case *pg.String:
			found = found || slices.Contains(ids, m.GetSval())
		case *pg.FuncCall:
			if !m.GetAggDistinct() {
				eachChild(m, visit)
			} else if holds(m, is[*pg.SelectStmt]) {
				found = true
			}
		default:
			eachChild(m, visit)
		}
	}
	if len(ids) > 0 {
		eachChild(s, visit)
	}
	return found
}

// gather lists the scans and questions under r. It reports whether each scan has an id, and each join is on it.
func (p *setPlanner) gather(r SetRelation, seen map[SetRelation]bool) bool {
	if seen[r] {
		return true
	}
	seen[r] = true
	both := func(left, right SetRelation) bool {
		p.combines = p.combines || !left.shape().idless && !right.shape().idless
		return p.gather(left, seen) && p.gather(right, seen)
	}
	switch r := r.(type) {
	case *SetScan:
		p.scans = append(p.scans, r)
		return r.id != nil
	case *SetGuest:
		p.guests = append(p.guests, r)
		return true
	case *SetFilter:
		p.ask(r.Keep, r.Input, nil)
		return p.gather(r.Input, seen)
	case *SetGroup:
		p.groups = true
		p.ask(r.Keys, r.Input, nil)
		p.ask(r.Named, r.Input, nil)
		return !r.awaitsFilter && p.gather(r.Input, seen)
	case *SetJoin:
		p.ask(r.Pairs, r.Left, r.Right)
		return r.linked && both(r.Left, r.Right)
	case *SetMark:
		p.ask(r.Pairs, r.Left, r.Right).twoIDs = r.AnyID
		return both(r.Left, r.Right)
	case *SetAppend:
		return both(r.Left, r.Right)
	}
	return false
}

func (p *setPlanner) ask(q *Question, left, right SetRelation) *Question {
	q.left, q.right = left, right
	p.questions = append(p.questions, q)
	return q
}

// draft notes what all the SQL will use, which decides the cubes.
func (p *setPlanner) draft(f *setFinisher) {
	f.draft()
	for i := 0; i < len(p.questions); i++ { //nolint:intrange // a draft may add some
		q := p.questions[i]
		p.newWriter(nil, q).all(slices.Concat(q.conditions, q.keys))
	}
	if p.guests != nil && p.needsValues { // Postgres can join them to a list of the ids
		p.refusal = declined
		return
	}
	for _, g := range p.guests {
		if !g.shaped {
			p.refusal, p.step.unshaped = declined, append(p.step.unshaped, g.sql)
		}
	}
}

// write returns the finishing query.
func (p *setPlanner) write(f *setFinisher) *pg.SelectStmt {
	if p.draft(f); p.refusal == nil {
		if p.chooseCubes(); p.refusal != nil {
			p.refusal = cmp.Or(p.repeats, p.refusal)
		}
	}
	for _, g := range p.guests {
		if p.refusal == nil {
			p.holdGuest(g)
		}
	}
	for _, q := range p.questions {
		if p.refusal == nil {
			p.writeQuestion(q)
		}
	}
	if p.refusal != nil {
		return nil
	}
	p.step.note(Plan{Calls: p.calls})
	return f.write()
}

func (p *setPlanner) newSlot() Slot {
	p.slots++
	return p.slots
}

// declined is the refusal of a query that is not one on sets. Its parts may still be.
var declined = Refuse(NoCube, "the query is not one on sets of ids")

func (p *setPlanner) decline() { p.refusal = cmp.Or(p.refusal, declined) }

// speculate tries to bind a part of the query, and forgets the attempt if that fails.
func (p *setPlanner) speculate(bind func() bool) bool {
	if p.refusal != nil {
		return false
	}
	calls, sorted, windowed := p.calls, p.sorted, p.windowed
	if bind() {
		return true
	}
	if p.relations <= maxRelations {
		p.refusal, p.calls, p.sorted, p.windowed = nil, calls, sorted, windowed
	}
	return false
}
