package rewrite

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// serve returns block s as the cheapest cube would answer it, or nil.
func (sb *stepBuilder) serve(s *pg.SelectStmt, at place) *pg.SelectStmt {
	var best *matcher
	var bestTree *pg.SelectStmt
	var unshaped []string
	sb.refusal = nearer(sb.refusal, Refuse(NoCube, "no cube is built on the tables of this query").
		WithHint("Create one with CREATE CUBE."))
	for _, choice := range sb.choices() {
		for sb.budget > 0 {
			sb.budget--
			m := newMatcher(sb.fork(), &choice, at)
			choice.guests = !sb.Plain && slices.ContainsFunc(s.GetFromClause(), func(n *pg.Node) bool { return m.reaches(n, at.ctes, m.tables.Tables[0].mayBe) })
			if m.extended = true; choice.guests {
				m.guests = m
			}
			tree := m.match(s)
			if m.refusal == nil {
				if best == nil || m.cost() < best.cost() {
					best, bestTree = m, tree
				}
				break
			}
			sb.refusal, unshaped = nearer(sb.refusal, m.refusal), append(unshaped, m.unshaped...)
			if !choice.advance() {
				break
			}
		}
	}
	if best == nil {
		sb.unshaped = append(sb.unshaped, unshaped...)
		return nil
	}
	sb.adopt(best.step)
	sb.finished[bestTree] = best.rendering
	return bestTree
}

// choices returns where each search for a match starts: at a cube's own tables, or at those behind its view.
func (p *planner) choices() []tableChoice {
	var all []tableChoice
	for _, cube := range p.Cubes {
		all = append(all, tableChoice{cube: cube})
		for _, view := range cube.respelled().views {
			all = append(all, tableChoice{cube: cube, view: view})
		}
	}
	return all
}

// Beside its cells, a block costs about so many more for a round trip that cannot be remembered, and for buckets that may be cut.
const joinCost, bucketCost = 50_000, 200_000

func (m *matcher) cost() float64 {
	cost := float64(m.step.Cost(m.cube, m.block.Dims()))
	if m.block.Join != nil {
		cost += joinCost
	}
	if b := m.block.Buckets; b != nil {
		worst := 0
		for _, s := range m.time.steps {
			worst = max(worst, m.misfit(m.cube.bucketOf(m.cube.dimensions[b.Dim]), s.of))
		}
		cost += bucketCost * float64(worst)
	}
	return cost
}

// A tableChoice says which of a cube's tables each table of a query is. Where the cube uses one
// table twice, or a lookup may be a guest instead, there are several ways, and advance tries the next.
type tableChoice struct {
	cube           *Cube
	view           *viewSource // if set, its tables take the place of the cube's
	guests         bool
	picks, options []int // for each table met
	taken          []int
}

func (c *tableChoice) tables() *Definition {
	if c.view != nil {
		return c.view.Definition
	}
	return c.cube.Definition
}

func (c *tableChoice) table(rv *pg.RangeVar) (int, *Table, *Refusal) {
	d := c.tables()
	var candidates []int
	for i, t := range d.Tables {
		if t.isRelation() && t.mayBe(rv) && d.source.joins[i].written.GetInh() == rv.GetInh() && !slices.Contains(c.taken, i) {
			candidates = append(candidates, i)
		}
	}
	if c.guests && !d.Tables[0].mayBe(rv) {
		candidates = append(candidates, firstGuest)
	}
	if len(candidates) == 0 {
		reason := NoCube
		if len(c.taken) > 0 || d.Tables[0].Name.Name == rv.GetRelname() {
			reason = DifferentSource
		}
		return 0, nil, Refuse(reason, "cube %s is not built on %s as this query reads it", c.cube.Name, rv.GetRelname()).
			WithHint("Create a cube with the FROM clause of this query.")
	}
	n := len(c.taken)
	if n == len(c.picks) {
		c.picks, c.options = append(c.picks, 0), append(c.options, len(candidates))
	}
	i := candidates[c.picks[n]]
	if c.taken = append(c.taken, i); i == firstGuest {
		return 0, nil, nil
	}
	return i, d.Tables[i], nil
}

func (c *tableChoice) advance() bool {
	c.taken = nil
	for n := len(c.picks) - 1; n >= 0; n-- {
		if c.picks[n]++; c.picks[n] < c.options[n] {
			c.picks, c.options = c.picks[:n+1], c.options[:n+1]
			return true
		}
	}
	return false
}
