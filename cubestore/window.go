package cubestore

import (
	"math"
	"sort"
)

// A cursor is how far a worker has read a stored set.
type cursor struct {
	at   uint32 // the index in a bare list, or the offset of a run, before which no later block needs anything
	word int32  // no id is left before this word
}

const exhaustedWord = math.MaxInt32

// loadCells sets dst to what a node's stored cells have of the block.
func (m *machine) loadCells(dst *piece, n *node) {
	dst.filled, dst.ids = false, dst.ids[:0]
	r, cells, cursors, loaded := m.shares[n.of].setReader, m.argsOf(n), m.cursors[n.start:n.end], 0
	for next := 0; next < len(cells) && (next == 0 || !m.cancelled()); {
		due, dueCells := m.due[:0], m.dueCells[:0]
		for ; next < len(cells) && len(due) < chunkSize; next++ {
			if int(cursors[next].word) < m.hi {
				due, dueCells = append(due, int32(next)), append(dueCells, cells[next])
			}
		}
		m.fetch(r, dueCells)
		for i, at := range due {
			if data, bare := r.slice(m.starts[i], m.ends[i], m.counts[i]); bare {
				m.loadBare(dst, r, data, int(m.counts[i]), &cursors[at])
			} else {
				m.loadRuns(dst, data, &cursors[at])
			}
		}
		loaded += len(due)
	}
	if loaded > 1 && !n.exact {
		m.dropRepeats(dst)
	}
}

func (w *workspace) fetch(r setReader, cells []int32) {
	gather(w.starts[:], &r.Sets.Starts, cells)
	gather(w.counts[:], &r.Counts, cells)
	// The cells are far apart. Touching them all first lets the cache misses overlap.
	var touched byte
	for i, cell := range cells {
		w.ends[i] = r.Sets.Starts.at(int(cell) + 1)
		touched += r.Sets.Data.bytes[w.starts[i]] + r.Sets.Data.bytes[w.ends[i]]
	}
	w.touched = touched
}

func (m *machine) loadBare(dst *piece, r setReader, list []byte, n int, c *cursor) {
	start, end, i := uint32(m.lo<<6), uint32(m.hi<<6), int(c.at)
	id := func(i int) uint32 { return bareID(list, i*r.idBytes, r.idMask) }
	if i < n && id(i) < start {
		i += sort.Search(n-i, func(skipped int) bool { return id(i+skipped) >= start })
	}
	for ; i < n; i++ {
		next := id(i)
		if next >= end {
			*c = cursor{uint32(i), int32(next >> 6)}
			return
		}
		if next -= start; dst.words == nil {
			dst.ids = append(grow(m.mem, dst.ids, 1), int32(next))
		} else {
			dst.open()[next>>6] |= 1 << (next & 63)
		}
	}
	c.word = exhaustedWord
}

func (m *machine) loadRuns(dst *piece, data []byte, c *cursor) {
	lo, hi := m.lo/blockWords, m.hi/blockWords
	for next := new(run); int(c.at) < len(data); {
		rest := next.cut(data[c.at:])
		if c.word = int32(next.first * blockWords); next.first >= hi {
			return
		}
		end := next.end
		if end > lo {
			switch next.narrow(lo, hi); {
			case len(next.entries) == 0:
			case dst.words == nil:
				dst.ids = next.appendIDs(grow(m.mem, dst.ids, next.count()))
			default:
				next.orInto(dst.open())
			}
		}
		if end > hi {
			return
		}
		c.at = uint32(len(data) - len(rest))
	}
	c.word = exhaustedWord
}
