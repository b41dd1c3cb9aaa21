package cubestore

import (
	"sync"
)

// A piece is what a set has of one block. Its ids count from the block's start.
type piece struct {
	words  []uint64 // nil unless it is dense
	filled bool     // false if the words are left over from another set, and stand for none
	ids    []int32  // in no order
}

func (p *piece) isEmpty() bool { return !p.filled && len(p.ids) == 0 }

// open returns words to which ids can be added.
func (p *piece) open() []uint64 {
	if !p.filled {
		clear(p.words)
		p.filled = true
	}
	return p.words
}

func (p *piece) copyFrom(q *piece) {
	if p.filled = q.filled; p != q && q.filled {
		copy(p.words, q.words)
	}
}

func (p *piece) count() int {
	if p.filled {
		return countWords(p.words)
	}
	return len(p.ids)
}

// appendIDs appends the ids of a block that starts at a given word.
func (p *piece) appendIDs(ids []int32, start int) []int32 {
	for i := 0; p.filled && i < len(p.words); i++ {
		ids = appendBits(ids, start+i, p.words[i])
	}
	for _, id := range p.ids {
		ids = append(ids, id+int32(start<<6))
	}
	return ids
}

// A machine is one worker's means to evaluate a schedule.
type machine struct {
	*schedule
	worker int
	block  int
	lo, hi int // its words, which make whole blocks of a bitset

	pieces  []piece  // by slot
	cursors []cursor // by arg that is a stored cell
	scratch []uint64 // zero between steps
	*workspace
}

// A workspace is the memory that machines pass on.
type workspace struct {
	slab []uint64 // of the dense pieces

	due, dueCells        [chunkSize]int32
	starts, ends, counts [chunkSize]int64 // of the due cells' sets
	touched              byte             // keeps loads from being optimised away
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (s *schedule) newMachine(worker int) *machine {
	size := (s.denseSlots() + 1) * s.width
	s.mem.charge(sizeOf[uint64](size) + sizeOf[piece](len(s.dense)))
	m := &machine{schedule: s, worker: worker, cursors: alloc[cursor](s.mem, len(s.args)), workspace: workspaces.Get().(*workspace)}
	if len(m.slab) < size {
		m.slab = make([]uint64, size)
	}
	words := m.slab
	m.scratch, words = words[:s.width], words[s.width:]
	clear(m.scratch)
	m.pieces = make([]piece, len(s.dense))
	for slot, dense := range s.dense {
		if dense {
			m.pieces[slot].words, words = words[:s.width], words[s.width:]
		}
	}
	return m
}

func (m *machine) release() {
	m.mem.charge(-sizeOf[uint64]((m.denseSlots()+1)*m.width) - sizeOf[piece](len(m.pieces)))
	workspaces.Put(m.workspace)
	free(m.mem, m.cursors)
	for i := range m.pieces {
		free(m.mem, m.pieces[i].ids)
	}
}

func (m *machine) piece(n nodeID) *piece { return &m.pieces[m.slots[n]] }

// run evaluates the block, and calls emit with each output that may have ids in it. It stops early if cancelled.
func (m *machine) run(emit func(set int32, ids *piece)) {
	for i, id := range m.steps {
		if i%64 == 63 && m.cancelled() {
			return
		}
		n := &m.nodes[id]
		switch args := m.argsOf(n); n.op {
		case opLoad:
			m.loadCells(m.piece(id), n)
		case opUnion:
			m.unite(m.piece(id), args)
		case opIntersect:
			m.keepCommon(m.piece(id), m.piece(args[0]), m.piece(args[1]))
		case opSubtract:
			m.dropCommon(m.piece(id), m.piece(args[0]), m.piece(args[1]))
		case opEmit:
			if ids := m.piece(args[0]); !ids.isEmpty() {
				emit(n.of, ids)
			}
		}
	}
}

func (m *machine) unite(dst *piece, args []nodeID) {
	if dst.words == nil {
		dst.ids = dst.ids[:0]
		for _, arg := range args {
			ids := m.piece(arg).ids
			dst.ids = append(grow(m.mem, dst.ids, len(ids)), ids...)
		}
		m.dropRepeats(dst)
		return
	}
	sum := &piece{}
	for _, arg := range args {
		switch p := m.piece(arg); {
		case !p.filled:
		case !sum.filled:
			sum = p
		default:
			uniteWords(dst.words, sum.words, p.words)
			sum, dst.filled = dst, true
		}
	}
	dst.copyFrom(sum)
	for _, arg := range args {
		if ids := m.piece(arg).ids; len(ids) > 0 {
			setBits(dst.open(), ids)
		}
	}
}

func (m *machine) dropRepeats(p *piece) {
	seen, n := m.scratch, 0
	for _, id := range p.ids {
		word := seen[id>>6]
		p.ids[n], seen[id>>6] = id, word|1<<(id&63)
		n += int(^word >> (id & 63) & 1)
	}
	p.ids = p.ids[:n]
	clearBits(seen, p.ids)
}

func (m *machine) keepCommon(dst, a, b *piece) {
	switch {
	case a.isEmpty() || b.isEmpty():
		dst.filled, dst.ids = false, dst.ids[:0]
	case dst.words != nil:
		intersectWords(dst.words, a.words, b.words)
		dst.filled = true
	case a.filled:
		m.filter(dst, b.ids, a, 1)
	default:
		m.filter(dst, a.ids, b, 1)
	}
}

func (m *machine) dropCommon(dst, a, b *piece) {
	switch {
	case dst.words == nil:
		m.filter(dst, a.ids, b, 0)
	case a.filled && b.filled:
		subtractWords(dst.words, a.words, b.words)
		dst.filled = true
	default:
		if dst.copyFrom(a); dst.filled {
			clearBits(dst.words, b.ids)
		}
	}
}

// filter sets dst to the ids whose bit in another piece is the wanted one.
func (m *machine) filter(dst *piece, ids []int32, other *piece, wanted uint64) {
	if dst.ids = dst.ids[:0]; len(ids) == 0 {
		return
	}
	words := other.words
	if !other.filled {
		words = m.scratch
		setBits(words, other.ids)
		defer clearBits(words, other.ids)
	}
	kept, n := grow(m.mem, dst.ids, len(ids))[:len(ids)], 0
	for _, id := range ids {
		kept[n] = id
		n += int(words[id>>6]>>(id&63)&1 ^ wanted ^ 1)
	}
	dst.ids = kept[:n]
}
