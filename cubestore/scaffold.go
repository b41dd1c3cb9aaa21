package cubestore

import (
	"maps"
	"math"
	"slices"
)

// A scaffold is a cuboid that is built so that several small ones can share one pass over the base. It is kept
// only if it merits its bytes.
type scaffold struct {
	dims     DimSet
	children []DimSet
	users    []int // how many products need its totals, and each space
}

// products returns its totals, and the sets that enough of its children need.
func (s *scaffold) products() []product {
	all := []product{totalsOf(s.dims)}
	for space, users := range s.users[1:] {
		if users >= minScaffoldUsers {
			all = append(all, product{s.dims, space, true, 0})
		}
	}
	return all
}

const (
	scaffoldShrink   = 8 // the base has at least this many cells for each of a scaffold's
	scaffoldPasses   = 2 // over the base take as long as making one
	minScaffoldUsers = scaffoldPasses + 1
)

// scaffoldCells is the most that a scaffold may have.
func (p *planner) scaffoldCells() float64 { return p.coreCells / scaffoldShrink }

// orphans returns the taken products of small cuboids that only the base can give.
func (p *planner) orphans() (all []product) {
	for i := range p.taken {
		if o := &p.taken[i]; !o.built && o.tier == 0 && o.cells <= p.scaffoldCells() && p.core().covers(o.dims) {
			if parent, _ := p.source(o); parent.cells >= p.coreCells {
				all = append(all, o.product)
			}
		}
	}
	return all
}

// scaffolds groups the cuboids that would otherwise each read the base.
func (p *planner) scaffolds() (all []scaffold) {
	needs := byCuboid(p.orphans())
	for rest := slices.Sorted(maps.Keys(needs)); len(rest) > 0; {
		s := scaffold{users: make([]int, 1+len(p.Spaces))}
		for at := p.nextChild(&s, rest); at >= 0; at = p.nextChild(&s, rest) {
			for _, need := range needs[rest[at]] {
				s.users[need.space+1]++
			}
			s.dims, s.children = s.dims|rest[at], append(s.children, rest[at])
			rest = slices.Delete(rest, at, at+1)
		}
		for space, users := range s.users[1:] {
			if users >= minScaffoldUsers && !p.setsShrink(s.dims, space) {
				s.users[space+1] = 0
			}
		}
		if slices.Max(s.users) >= minScaffoldUsers {
			all = append(all, s)
		}
	}
	return all
}

// setsShrink reports whether a scaffold's sets would be quicker to read than the base's.
func (p *planner) setsShrink(dims DimSet, space int) bool {
	own := p.setsOption(dims, space, p.estimate(dims, p.survey.cells), p.estimate(dims&p.Spaces[space].Additive, nil))
	_, base := cheapest(p.taken[:p.required], &demand{dims: dims, space: space}, nil)
	return own.cost <= base
}

// nextChild returns which of some cuboids widens a scaffold the least, or -1 if even that would make it too large.
func (p *planner) nextChild(s *scaffold, cuboids []DimSet) int {
	at, least := -1, math.Inf(1)
	for i, dims := range cuboids {
		if n := p.estimate(s.dims|dims, nil); n < least {
			at, least = i, n
		}
	}
	if at < 0 || s.children == nil || least <= p.scaffoldCells() || s.dims.covers(cuboids[at]) {
		return at
	}
	if p.survey.cells(s.dims|cuboids[at]) > p.scaffoldCells() { // the estimate may have been only a bound
		return -1
	}
	return at
}

// studyScaffolds offers those of the taken cuboids, and counts the passes that they leave. It reports whether there
// is anything new to choose by.
func (p *planner) studyScaffolds() (news bool) {
	orphans := make([]float64, len(p.passes))
	for _, o := range p.orphans() {
		orphans[o.space+1]++
	}
	passes := slices.Clone(orphans)
	for _, s := range p.scaffolds() {
		for _, made := range s.products() {
			passes[made.space+1] += scaffoldPasses - float64(s.users[made.space+1])*(1-0.5/scaffoldShrink)
			p.option(made).anyway, news = true, true
		}
	}
	for i, n := range orphans {
		if passes[i] > minPasses && passes[i] > n*p.passes[i] { // a few passes are within any budget
			p.passes[i], news = min(1, passes[i]/n), true
		}
	}
	return news
}
