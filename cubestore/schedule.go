package cubestore

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
)

const (
	// cacheBytes is what a worker's pieces should fit in.
	cacheBytes = 384 << 10
	// A block is at least worth a loop's setup, and at most leaves an operation within the nearest cache.
	minBlockWords, maxBlockWords = 128, 1024
	// stepCost is that of starting a step, or a stored cell, in one more block.
	stepCost = 16
)

// A schedule is the order in which a program's nodes are evaluated for each block of ids, and where they are kept.
type schedule struct {
	*program
	steps  []nodeID
	slots  []int32 // by node
	dense  []bool  // by slot
	blocks int
	width  int // of a block, in words

	workers int
}

// schedule plans to emit some nodes' sets to a caller who needs so many bytes for each word of a block.
func (p *program) schedule(outputs []nodeID, wordBytes int) *schedule {
	s := &schedule{program: p}
	first := len(p.nodes)
	order := p.outputOrder(outputs)
	for _, set := range order {
		p.add(node{op: opEmit, of: set}, p.size(outputs[set]), outputs[set])
	}
	free(p.mem, order)
	uses := alloc[int32](p.mem, len(p.nodes))
	defer free(p.mem, uses)
	for n := first; n < len(p.nodes); n++ {
		s.visit(nodeID(n), uses)
	}
	s.chooseForms()
	s.assignSlots(uses)
	s.chooseBlocks(wordBytes)
	return s
}

// outputOrder lists the outputs that may have ids. Those that need the same stored sets are neighbours, so that few
// are live at once. Ties keep the order of their making, in which running unions can be updated in place.
func (p *program) outputOrder(outputs []nodeID) []int32 {
	lastLoad := sequence(p.mem, len(p.nodes))
	defer free(p.mem, lastLoad)
	for id := range p.nodes {
		if inputs := p.inputs(&p.nodes[id]); inputs != nil {
			lastLoad[id] = 0
			for _, input := range inputs {
				lastLoad[id] = max(lastLoad[id], lastLoad[input])
			}
		}
	}
	order := slices.DeleteFunc(sequence(p.mem, len(outputs)), func(set int32) bool { return outputs[set] == noIDs })
	slices.SortFunc(order, func(a, b int32) int {
		return int(cmp.Or(lastLoad[outputs[a]]-lastLoad[outputs[b]], outputs[a]-outputs[b]))
	})
	return order
}

func (p *program) inputs(n *node) []nodeID {
	if n.op == opLoad {
		return nil
	}
	return p.argsOf(n)
}

// visit appends a node to the steps, after those of its inputs that are not there yet. Depth first, few are live
// at once.
func (s *schedule) visit(id nodeID, uses []int32) {
	type frame struct{ node, next int32 }
	for stack := append(make([]frame, 0, 16), frame{id, 0}); len(stack) > 0; {
		top := &stack[len(stack)-1]
		inputs := s.inputs(&s.nodes[top.node])
		if int(top.next) == len(inputs) {
			s.steps, stack = append(grow(s.mem, s.steps, 1), top.node), stack[:len(stack)-1]
			continue
		}
		input := inputs[top.next]
		top.next++
		if uses[input]++; uses[input] == 1 {
			stack = append(stack, frame{input, 0})
		}
	}
}

// chooseForms holds a set as words if it is large, or if many others are tested against it.
func (s *schedule) chooseForms() {
	tests := alloc[int32](s.mem, len(s.nodes))
	defer free(s.mem, tests)
	for _, id := range s.steps {
		if n := &s.nodes[id]; n.op == opIntersect || n.op == opSubtract {
			a, b := s.operand(id, 0), s.operand(id, 1)
			if s.size(a) < s.size(b) {
				tests[b]++
			} else if n.op == opIntersect {
				tests[a]++
			}
		}
	}
	isDense := func(id nodeID) bool { return s.nodes[id].dense }
	for _, id := range s.steps {
		switch n := &s.nodes[id]; n.op {
		case opLoad, opUnion:
			n.dense = n.dense || s.large(s.size(id)*int64(max(tests[id], 1))) || slices.ContainsFunc(s.inputs(n), isDense)
		case opIntersect:
			n.dense = isDense(s.operand(id, 0)) && isDense(s.operand(id, 1))
		case opSubtract:
			n.dense = isDense(s.operand(id, 0))
		case opEmit:
		}
	}
}

// assignSlots uses up the counts of uses. A dense node takes over the slot of its first input if it is the last
// to read that.
func (s *schedule) assignSlots(uses []int32) {
	s.slots = alloc[int32](s.mem, len(s.nodes))
	var idleLists, idleWords []int32
	idle := func(dense bool) *[]int32 {
		if dense {
			return &idleWords
		}
		return &idleLists
	}
	spent := func(id nodeID) bool { return uses[id] == 1 && s.nodes[id].dense }
	for _, id := range s.steps {
		n := &s.nodes[id]
		inputs := s.inputs(n)
		if at := slices.IndexFunc(inputs, spent); at > 0 && n.op != opSubtract {
			inputs[0], inputs[at] = inputs[at], inputs[0]
		}
		switch slots := idle(n.dense); {
		case n.op == opEmit:
		case n.dense && len(inputs) > 0 && spent(inputs[0]):
			s.slots[id], inputs = s.slots[inputs[0]], inputs[1:]
		case len(*slots) > 0:
			s.slots[id], *slots = (*slots)[len(*slots)-1], (*slots)[:len(*slots)-1]
		default:
			s.slots[id], s.dense = int32(len(s.dense)), append(s.dense, n.dense)
		}
		for _, input := range inputs {
			if uses[input]--; uses[input] == 0 {
				slots := idle(s.nodes[input].dense)
				*slots = append(*slots, s.slots[input])
			}
		}
	}
}

func (s *schedule) denseSlots() (n int) {
	for _, dense := range s.dense {
		if dense {
			n++
		}
	}
	return n
}

// cost estimates that of a step in all blocks.
func (s *schedule) cost(id nodeID) (cost int64) {
	n := &s.nodes[id]
	if n.op == opLoad {
		if cost = min(s.size(id), int64(s.words)*int64(n.end-n.start)); n.dense {
			cost /= 2 // some of the ids are stored as words
		}
		return cost
	}
	for _, input := range s.inputs(n) {
		switch {
		case !s.nodes[input].dense:
			cost += s.size(input)
		case n.op == opEmit || n.dense && s.slots[input] != s.slots[id]:
			cost += int64(s.words / wordsPerID)
		}
	}
	return cost
}

// chooseBlocks makes blocks small enough for the cache and for sharing, unless going over the steps so many times
// would cost more than it saves.
func (s *schedule) chooseBlocks(wordBytes int) {
	work, overhead := int64(wordBytes/8)*int64(s.words), int64(0)
	for _, id := range s.steps {
		n := &s.nodes[id]
		work, overhead = work+s.cost(id), overhead+stepCost*int64(n.end-n.start)
	}
	s.workers = int(max(1, min(int64(workers()), (work+overhead)/taskCost)))
	wordBytes += 8 * (s.denseSlots() + 1)
	width := min(max(cacheBytes/wordBytes, minBlockWords), maxBlockWords)
	blocks := int64(max(s.words/width, 4*(s.workers-1)))
	blocks = max(min(blocks, work/(2*overhead+1)), int64(s.workers))
	if s.memory > 0 { // half of which is left for the rest
		blocks = max(blocks, 2*int64(s.workers)*int64(wordBytes)*int64(s.words)/s.memory+1)
	}
	// A stored run lies within one window, so blocks that keep to those cut the fewest.
	switch s.width = (s.words/int(blocks)/blockWords + 1) * blockWords; {
	case blocks == 1:
	case s.width >= windowWords:
		s.width -= s.width % windowWords
	default:
		s.width = 1 << (bits.Len(uint(s.width)) - 1)
	}
	if s.blocks = (s.words + s.width - 1) / s.width; len(s.steps) == 0 {
		s.blocks = 0
	}
}

// run calls f with a machine that is set to each block in turn. A worker's blocks come in ascending order.
func (s *schedule) run(ctx context.Context, f func(*machine)) error {
	machines := make([]*machine, s.workers)
	err := parallel(ctx, s.workers, s.blocks, func(worker, block int) error {
		if machines[worker] == nil {
			machines[worker] = s.newMachine(worker)
		}
		m := machines[worker]
		m.block, m.lo, m.hi = block, block*s.width, (block+1)*s.width
		f(m)
		return nil
	})
	for _, m := range machines {
		if m != nil {
			m.release()
		}
	}
	return err
}
