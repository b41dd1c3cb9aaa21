package cubestore

import (
	"context"
	"math"
	"slices"
)

// A program is a graph of operations on sets, made for one evaluation.
type program struct {
	memory int64
	mem    *arena
	done   <-chan struct{} // once closed, the graph need not be finished
	domain *idDomain
	words  int // that the domain's ids take

	nodes  []node
	args   []int32 // of all the nodes, end to end
	shares []*storedSets

	adopted  map[*storedSets]*storedSets // those that had to be put in the program's domain
	compiled map[*Sets][]nodeID
	loaded   map[loadKey]nodeID
	chain    *chain // the latest
}

// A nodeID is an index of a program's nodes.
type nodeID = int32

// noIDs stands for the empty set.
const noIDs nodeID = -1

type operator uint8

const (
	opLoad operator = iota // unites stored cells
	opUnion
	opIntersect
	opSubtract
	opEmit // hands a set to the caller
)

type node struct {
	op         operator
	dense      bool  // whether it is held as words rather than as a list
	exact      bool  // whether it is a load of cells that share no id, so that its size is known
	of         int32 // the share that is loaded, or the index of the set that is emitted
	start, end int32 // of its args: cells to load, or else nodes
	size       int32 // the most ids that it can have
}

type loadKey struct {
	sets        *idSets
	first, args int32
}

// wordsPerID is how many words can be combined in the time that one id of a list takes.
const wordsPerID = 8

// maxFanIn is the most sets that wait to be added to a large union.
const maxFanIn = 4

// minSharedLoad is the fewest ids that repay looking for an equal load.
const minSharedLoad = 256

func newProgram(ctx context.Context, memory int64, stored []*storedSets) (p *program, err error) {
	p = &program{memory: memory, mem: limitedArena(memory), done: ctx.Done(), compiled: map[*Sets][]nodeID{}, loaded: map[loadKey]nodeID{}}
	if p.domain, p.adopted, err = commonDomain(ctx, p.mem, stored); err != nil {
		return nil, err
	}
	p.words = (p.domain.size() + 63) / 64
	return p, nil
}

func (p *program) cancelled() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *program) argsOf(n *node) []int32 { return p.args[n.start:n.end] }

func (p *program) add(n node, size int64, args ...int32) nodeID {
	if len(p.args)+len(args) > math.MaxInt32 {
		panic(exhausted{ErrTooLarge})
	}
	n.start, n.end, n.size = int32(len(p.args)), int32(len(p.args)+len(args)), int32(min(size, int64(p.domain.size())))
	p.args, p.nodes = append(grow(p.mem, p.args, len(args)), args...), append(grow(p.mem, p.nodes, 1), n)
	return nodeID(len(p.nodes) - 1)
}

// large reports whether so many ids are quicker to handle as words.
func (p *program) large(ids int64) bool { return ids*wordsPerID >= int64(p.words) }

func (p *program) size(n nodeID) int64 { return int64(p.nodes[n].size) }

// compile returns a node for each of the sets.
func (p *program) compile(s *Sets) []nodeID {
	nodes, ok := p.compiled[s]
	if ok {
		return nodes
	}
	if s.compile == nil {
		nodes = p.loadAll(s)
	} else {
		operands := make([][]nodeID, len(s.operands))
		for i, operand := range s.operands {
			operands[i] = p.compile(operand)
		}
		nodes = s.compile(p, operands)
	}
	p.compiled[s] = nodes
	return nodes
}

func (p *program) loadAll(s *Sets) []nodeID {
	first := len(p.shares)
	for _, share := range s.stored {
		if adopted, ok := p.adopted[share]; ok {
			share = adopted
		}
		p.shares = append(p.shares, share)
	}
	nodes, loads := alloc[nodeID](p.mem, s.Len()), make([]nodeID, len(s.stored))
	for set := range nodes {
		for i := range loads {
			loads[i] = p.load(first+i, p.shares[first+i].cells.at(set))
		}
		nodes[set] = p.union(loads...)
	}
	return nodes
}

func (p *program) load(share int, cells []int32) nodeID {
	var size int64
	stored := p.shares[share]
	for _, cell := range cells {
		size += stored.Counts.at(int(cell))
	}
	if size == 0 {
		return noIDs
	}
	key := loadKey{stored.Sets, cells[0], int32(len(cells))}
	if size >= minSharedLoad {
		if n, ok := p.loaded[key]; ok && slices.Equal(p.argsOf(&p.nodes[n]), cells) {
			return n
		}
		p.loaded[key] = nodeID(len(p.nodes))
	}
	return p.add(node{op: opLoad, exact: stored.disjoint || len(cells) == 1, of: int32(share)}, size, cells...)
}

// union may reorder its arguments.
func (p *program) union(nodes ...nodeID) nodeID {
	slices.Sort(nodes)
	if nodes = slices.Compact(nodes); len(nodes) > 0 && nodes[0] == noIDs {
		nodes = nodes[1:]
	}
	switch len(nodes) {
	case 0:
		return noIDs
	case 1:
		return nodes[0]
	case 2:
		if whole := max(p.rejoined(nodes[0], nodes[1]), p.rejoined(nodes[1], nodes[0])); whole != noIDs {
			return whole
		}
	}
	var size int64
	for _, n := range nodes {
		size += p.size(n)
	}
	if !p.large(size) || len(nodes) <= maxFanIn {
		return p.add(node{op: opUnion}, size, nodes...)
	}
	sum := nodes[0]
	for more := range slices.Chunk(nodes[1:], maxFanIn) {
		sum = p.add(node{op: opUnion, dense: true}, size, append([]nodeID{sum}, more...)...)
	}
	return sum
}

func (p *program) intersect(a, b nodeID) nodeID {
	switch {
	case p.within(a, b):
		return a
	case p.within(b, a):
		return b
	case p.excludes(a, b) || p.excludes(b, a):
		return noIDs
	}
	return p.add(node{op: opIntersect}, min(p.size(a), p.size(b)), a, b)
}

func (p *program) subtract(a, b nodeID) nodeID {
	switch {
	case p.within(a, b):
		return noIDs
	case b == noIDs:
		return a
	}
	return p.add(node{op: opSubtract}, p.size(a), a, b)
}

// count returns the size of each node's set.
func (p *program) count(ctx context.Context, nodes []nodeID) ([]int64, error) {
	counts, unknown := alloc[int64](p.mem, len(nodes)), clone(p.mem, nodes)
	for i, id := range nodes {
		if id != noIDs && p.nodes[id].exact {
			counts[i], unknown[i] = p.size(id), noIDs
		}
	}
	s := p.schedule(unknown, 0)
	partials := make([][]int64, s.workers)
	partials[0] = counts
	err := s.run(ctx, func(m *machine) {
		if partials[m.worker] == nil {
			partials[m.worker] = alloc[int64](p.mem, len(nodes))
		}
		counts := partials[m.worker]
		m.run(func(set int32, ids *piece) { counts[set] += int64(ids.count()) })
	})
	for _, partial := range partials[1:] {
		for i, n := range partial {
			counts[i] += n
		}
	}
	return counts, err
}

// list pairs the index of each node with each of its ids.
func (p *program) list(ctx context.Context, nodes []nodeID) (pairs, error) {
	s := p.schedule(nodes, 0)
	found := make([]pairs, s.workers)
	err := s.run(ctx, func(m *machine) {
		own := &found[m.worker]
		m.run(func(set int32, ids *piece) {
			if len(own.keys) > maxGroups {
				panic(exhausted{ErrTooLarge})
			}
			own.reserve(p.mem, ids.count())
			for own.items = ids.appendIDs(own.items, m.lo); len(own.keys) < len(own.items); {
				own.keys = append(own.keys, set)
			}
		})
	})
	if err != nil {
		return pairs{}, err
	}
	for _, more := range found[1:] {
		found[0].append(p.mem, more)
		free(p.mem, more.keys)
		free(p.mem, more.items)
	}
	if len(found[0].keys) > maxGroups {
		return pairs{}, ErrTooLarge
	}
	return found[0], nil
}
