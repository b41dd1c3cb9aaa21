package cubestore

import (
	"cmp"
	"math"
	"slices"
)

// gain values a fall in a query's cost by the ratio of the times that a client would see.
func gain(from, to float64) float64 {
	if from+scanCost < minSpeedup*(to+scanCost) {
		return 0
	}
	return math.Log((from + queryCost) / (to + queryCost))
}

// A bid is an option, after its cuboid's totals if those are not taken yet.
type bid struct {
	options            []*option
	bytes, work, merit float64
}

func (p *planner) bid(o, cuboid *option) (b bid) {
	if p.has[o.product] || p.waits(o) {
		return b
	}
	if o.tier == 0 && o != cuboid && !p.has[cuboid.product] {
		b.options = append(b.options, cuboid)
	}
	b.options = append(b.options, o)
	var benefit float64
	for _, o := range b.options {
		costs, demands := p.costs[o.space+1], p.demands[o.space+1]
		for i := range demands {
			if want := &demands[i]; o.dims.covers(want.dims) {
				benefit += want.weight * gain(costs[i], o.costOf(want))
			}
		}
	}
	if benefit > 0 {
		for _, o := range b.options {
			b.bytes, b.work = b.bytes+o.bytes, b.work+p.workOf(o)
		}
		b.merit = benefit / (b.bytes/p.maxBytes + b.work/p.maxWork + 0.25/maxOptional)
	}
	return b
}

// waits reports whether some counts are better left until those with the additive dimensions too are taken. Those
// take the same pass over some sets, serve more queries, and then give these for next to nothing.
func (p *planner) waits(o *option) bool {
	if o.space == noSpace || o.sets || o.built {
		return false
	}
	apart := p.closure(o.dims | p.Spaces[o.space].Additive)
	if cells, offered := p.cells[apart]; apart == o.dims || !offered || totalCost*cells > queryCost/2 {
		return false
	}
	_, cost := p.source(o)
	return cost > queryCost
}

// extend takes the option with the most merit until nothing more fits.
func (p *planner) extend() {
	type entry struct {
		*option
		merit float64
	}
	cuboids := map[DimSet]*option{}
	for i := range p.offered {
		if o := &p.offered[i]; o.space == noSpace {
			cuboids[o.dims] = o
		}
	}
	var queue []entry
	for i := range p.offered {
		if o := &p.offered[i]; o.bytes <= p.maxBytes-p.bytes {
			queue = append(queue, entry{o, p.bid(o, cuboids[o.dims]).merit})
		}
	}
	byMerit := func(a, b entry) int { return cmp.Compare(a.merit, b.merit) }
	slices.SortStableFunc(queue, byMerit)

	// Merit mostly falls as options are taken, so just the leader needs rating again.
	for len(queue) > 0 && queue[len(queue)-1].merit > 0 && len(p.taken) < p.required+maxOptional {
		leader := queue[len(queue)-1]
		b := p.bid(leader.option, cuboids[leader.dims])
		queue, leader.merit = queue[:len(queue)-1], b.merit
		switch {
		case b.merit == 0 || p.bytes+b.bytes > p.maxBytes || p.work+b.work > p.maxWork:
		case len(queue) > 0 && queue[len(queue)-1].merit > b.merit:
			at, _ := slices.BinarySearchFunc(queue, leader, byMerit)
			queue = slices.Insert(queue, at, leader)
		default:
			for _, o := range b.options {
				p.take(o)
			}
		}
	}
}

// prune gives back the optional products that others have made needless, but for the first so many.
func (p *planner) prune(settled int) {
	for i := len(p.taken) - 1; i >= settled; i-- {
		if !p.needed(&p.taken[i]) {
			p.taken = slices.Delete(p.taken, i, i+1)
		}
	}
}

func (p *planner) needed(o *option) bool {
	if o.space == noSpace && slices.ContainsFunc(p.taken, func(t option) bool { return t.dims == o.dims && t.space != noSpace && t.tier == 0 }) {
		return true
	}
	for i, cost := range p.costs[o.space+1] {
		want := &p.demands[o.space+1][i]
		// Against the cost before any pruning, so that small losses do not mount up.
		if gain(o.costOf(want), cost) == 0 {
			if _, without := cheapest(p.taken, want, &o.product); gain(without, cost) > 0 {
				return true
			}
		}
	}
	return false
}
