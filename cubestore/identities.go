package cubestore

import "slices"

// A chain is a running union of some tiers, as the history of first ranks makes one. Knowing it lets a program undo
// what a query does with the classes: uniting the first few, and intersecting that with a tier.
type chain struct {
	unions []nodeID         // after each tier, and so in ascending order
	after  map[nodeID]int32 // the first of those that includes a tier
	// grown has, for each class, the union that it makes of the one that it was subtracted from.
	grown map[nodeID]nodeID
}

// debuts returns, for each tier, its ids that none before it has.
func (p *program) debuts(tiers []nodeID) []nodeID {
	classes, seen := alloc[nodeID](p.mem, len(tiers)), noIDs
	c := &chain{after: map[nodeID]int32{}, grown: map[nodeID]nodeID{}}
	for i, tier := range tiers {
		if classes[i] = p.subtract(tier, seen); classes[i] == noIDs {
			continue
		}
		if seen == noIDs {
			seen = tier
		} else {
			// Once dense, it grows in place.
			seen = p.add(node{op: opUnion, dense: i > wordsPerID}, p.size(seen)+p.size(tier), seen, tier)
			c.grown[classes[i]] = seen
		}
		if _, ok := c.after[tier]; !ok {
			c.after[tier] = int32(len(c.unions))
		}
		c.unions = append(c.unions, seen)
	}
	p.chain = c
	return classes
}

// telescope replaces a chain's first classes among some distinct nodes with their union, in place.
func (p *program) telescope(nodes []nodeID) []nodeID {
	if p.chain == nil || len(nodes) < 2 || len(p.chain.unions) == 0 || !slices.Contains(nodes, p.chain.unions[0]) {
		return nodes
	}
	slices.Sort(nodes)
	sum, kept := p.chain.unions[0], nodes[:0]
	for _, n := range nodes {
		if grown, ok := p.chain.grown[n]; ok && p.operand(n, 1) == sum {
			sum = grown
		} else if n != sum {
			kept = append(kept, n)
		}
	}
	if slices.Contains(kept, sum) {
		return kept
	}
	return append(kept, sum)
}

// within reports whether a is known to have no id that b lacks.
func (p *program) within(a, b nodeID) bool {
	if a == b || a == noIDs || b == noIDs {
		return a == b || a == noIDs
	}
	if p.narrows(a, b, maxNarrowings) {
		return true
	}
	if p.chain == nil || p.nodes[b].op != opUnion {
		return false
	}
	at, chained := slices.BinarySearch(p.chain.unions, b)
	first, ok := p.chain.after[a]
	return chained && ok && int(first) <= at
}

// excludes reports whether a is a difference from which all of b was taken, as a later debut is of an earlier tier.
func (p *program) excludes(a, b nodeID) bool {
	return p.nodes[a].op == opSubtract && p.within(b, p.operand(a, 1))
}

// maxNarrowings is how far back a node's making is followed.
const maxNarrowings = 2

// narrows reports whether a was made from b in at most so many intersections and differences, as an id's history is.
func (p *program) narrows(a, b nodeID, steps int) bool {
	if a <= b || steps == 0 { // a node comes after its operands
		return a == b
	}
	op := p.nodes[a].op
	return (op == opIntersect || op == opSubtract) && p.narrows(p.operand(a, 0), b, steps-1) ||
		op == opIntersect && p.narrows(p.operand(a, 1), b, steps-1)
}

// rejoined returns x if the nodes are x ∩ y and x − y, as the two sides of an outer join are.
func (p *program) rejoined(matched, unmatched nodeID) nodeID {
	if p.nodes[matched].op != opIntersect || p.nodes[unmatched].op != opSubtract {
		return noIDs
	}
	x, y := p.operand(unmatched, 0), p.operand(unmatched, 1)
	if both := p.argsOf(&p.nodes[matched]); slices.Contains(both, x) && slices.Contains(both, y) {
		return x
	}
	return noIDs
}
