package cubestore

import (
	"encoding/binary"
	"math/bits"
	"sort"
)

const (
	// minIDsPerRun is the fewest that repay a run's header.
	minIDsPerRun = 16
	// packedFrom is the bytes that are not zero from which a block is better packed than as offsets: it is quicker
	// from one, and smaller from eight. formSwitch is how many more it takes to repay another run.
	packedFrom, formSwitch = 4, 12
	// denseFrom is where packing saves too little to be worth unpacking without AVX-512.
	denseFrom = 44
)

// A setWriter encodes the sets of consecutive cells.
type setWriter struct {
	mem     *arena
	idBytes int
	data    []byte
	counts  []int32
	sizes   []int32
	cost    int64
	window  *packedWindow
}

// A packedWindow is scratch space for the blocks of one window.
type packedWindow struct {
	words    [windowWords]uint64 // zero between uses
	masks    [windowBlocks]uint64
	packed   [(windowBlocks + 1) * blockBytes]byte
	set, run []int32
	squeezer squeezer
}

func (w *setWriter) scratch() *packedWindow {
	if w.window == nil {
		w.window = new(packedWindow)
	}
	return w.window
}

// add appends a set, given in ascending order.
func (w *setWriter) add(ids []int32) {
	start, cost := len(w.data), 0
	if len(ids) < minIDsPerRun || len(ids) < minIDsPerRun/2*int(ids[len(ids)-1]/windowIDs-ids[0]/windowIDs) && len(ids) < windowBlocks {
		w.finish(start, len(ids), w.addBare(ids))
		return
	}
	for rest := ids; len(rest) > 0; {
		window := rest[0] / windowIDs
		n := sort.Search(len(rest), func(i int) bool { return rest[i]/windowIDs > window })
		cost, rest = cost+w.addWindowIDs(rest[:n]), rest[n:]
	}
	if !w.runsPay(len(w.data)-start, cost, len(ids)) {
		w.data = w.data[:start]
		cost = w.addBare(ids)
	}
	w.finish(start, len(ids), cost)
}

// addBlocks appends the set that a bitset has from block lo up to hi.
func (w *setWriter) addBlocks(words []uint64, lo, hi int) {
	s, all := w.scratch(), words[lo*blockWords:hi*blockWords]
	start, cost, count := len(w.data), 0, countWords(all)
	if count < minIDsPerRun || isSparse(count, hi-lo) {
		s.set = s.squeezer.appendIDs(s.set[:0], all, lo)
		w.add(s.set)
		return
	}
	for first := lo; first < hi; {
		end := min(hi, (first/windowBlocks+1)*windowBlocks)
		cost, first = cost+w.addWindow(words[first*blockWords:end*blockWords], first), end
	}
	if !w.runsPay(len(w.data)-start, cost, count) {
		s.set, w.data = s.squeezer.appendIDs(s.set[:0], all, lo), w.data[:start]
		cost = w.addBare(s.set)
	}
	w.finish(start, count, cost)
}

func (w *setWriter) finish(start, count, cost int) {
	w.counts, w.sizes = append(grow(w.mem, w.counts, 1), int32(count)), append(grow(w.mem, w.sizes, 1), int32(len(w.data)-start))
	w.cost += int64(cellCost + cost)
}

// runsPay weighs the size and cost of runs against a bare list's. They can never have its size.
func (w *setWriter) runsPay(size, cost, ids int) bool {
	return size != ids*w.idBytes && size+cost < ids*w.idBytes+ids+runCost
}

// addBare, like the other methods that encode, returns the cost of uniting what it wrote.
func (w *setWriter) addBare(ids []int32) (cost int) {
	at := len(w.data)
	data := grow(w.mem, w.data, len(ids)*w.idBytes+4)
	for _, id := range ids {
		binary.LittleEndian.PutUint32(data[at:at+4], uint32(id))
		at += w.idBytes
	}
	if w.data = data[:at]; len(ids)*w.idBytes > shortBytes {
		return runCost + len(ids)
	}
	return len(ids)
}

// isSparse reports whether so many ids in so many blocks are too few to look for packed runs among.
func isSparse(ids, blocks int) bool { return 2*ids < packedFrom*blocks }

// addWindowIDs encodes some ids of one window.
func (w *setWriter) addWindowIDs(ids []int32) (cost int) {
	first, end := int(ids[0]/blockIDs), int(ids[len(ids)-1]/blockIDs)+1
	if isSparse(len(ids), end-first) {
		return w.addOffsets(ids)
	}
	words := w.scratch().words[:(end-first)*blockWords]
	for _, id := range ids {
		words[int(id>>6)-first*blockWords] |= 1 << (id & 63)
	}
	cost = w.addWindow(words, first)
	clear(words)
	return cost
}

// addWindow encodes some blocks of one window, given the index of the first.
func (w *setWriter) addWindow(words []uint64, first int) (cost int) {
	s := w.scratch()
	masks := s.masks[:len(words)/blockWords]
	packed := s.packed[:packBlocks(words, masks, s.packed[:])]
	isPacked := choosePacked(masks)
	for lo := 0; len(packed) > 0; {
		for masks[lo] == 0 {
			lo++
		}
		next, hi, size := lo, lo, 0
		for ; next < len(masks) && isPacked[next] == isPacked[lo]; next++ {
			if size += bits.OnesCount64(masks[next]); masks[next] != 0 {
				hi = next + 1
			}
		}
		switch {
		case !isPacked[lo]:
			s.run = s.squeezer.appendIDs(s.run[:0], words[lo*blockWords:hi*blockWords], first+lo)
			cost += w.addOffsets(s.run)
		case size < denseFrom*(hi-lo):
			cost += w.addBitmap(packedRun, first+lo, hi-lo, masks[lo:hi], packed[:size])
		default:
			cost += w.addBitmap(denseRun, first+lo, hi-lo, words[lo*blockWords:hi*blockWords], nil)
		}
		lo, packed = next, packed[size:]
	}
	return cost
}

// choosePacked finds the cheapest way to divide blocks between packed runs and runs of offsets.
func choosePacked(masks []uint64) (isPacked [windowBlocks]bool) {
	var leads [windowBlocks]int // of the best way that packs a block, over the best that does not
	lead := 0
	for block, mask := range masks {
		lead = min(max(lead, -formSwitch), formSwitch) + bits.OnesCount64(mask) - packedFrom
		leads[block] = lead
	}
	for block, packs := len(masks)-1, lead > 0; block >= 0; block-- {
		packs = leads[block] > formSwitch || packs && leads[block] >= -formSwitch
		isPacked[block] = packs
	}
	return isPacked
}

// startRun writes a header, and returns the bytes that are to follow it.
func (w *setWriter) startRun(form runForm, first, blocks, size int) []byte {
	at := len(w.data)
	w.data = grow(w.mem, w.data, runHeader+size)[:at+runHeader+size]
	binary.LittleEndian.PutUint64(w.data[at:], uint64(first)|uint64(size)<<32|uint64(blocks)<<48|uint64(form)<<56)
	return w.data[at+runHeader:]
}

func (w *setWriter) addOffsets(ids []int32) (cost int) {
	first := ids[0] / blockIDs
	body := w.startRun(offsetRun, int(first), int(ids[len(ids)-1]/blockIDs-first)+1, 2*len(ids))
	for i, id := range ids {
		binary.LittleEndian.PutUint16(body[2*i:], uint16(id-first*blockIDs))
	}
	return runCost + len(ids)
}

// addBitmap writes a run of words that bytes may follow.
func (w *setWriter) addBitmap(form runForm, first, blocks int, words []uint64, bytes []byte) (cost int) {
	body := w.startRun(form, first, blocks, 8*len(words)+len(bytes))
	for i, word := range words {
		binary.LittleEndian.PutUint64(body[8*i:], word)
	}
	copy(body[8*len(words):], bytes)
	return runCost + blockCost*blocks + len(body)/bytesPerCost
}

// joinSets returns the sets of all the writers, in order, and frees those.
func joinSets(mem *arena, writers []setWriter) cellIDs {
	var cells, size int
	for _, w := range writers {
		cells, size = cells+len(w.counts), size+len(w.data)
	}
	counts, starts := alloc[int32](mem, cells)[:0], alloc[int64](mem, cells+1)[:1]
	defer free(mem, counts)
	defer free(mem, starts)
	data, sets := alloc[byte](mem, size+setPadding)[:0], &idSets{}
	for _, w := range writers {
		counts, data = append(counts, w.counts...), append(data, w.data...)
		for _, n := range w.sizes {
			starts = append(starts, starts[len(starts)-1]+int64(n))
		}
		sets.Cost += w.cost
		free(w.mem, w.data)
		free(w.mem, w.counts)
		free(w.mem, w.sizes)
	}
	sets.Starts, sets.Data = packColumn(mem, starts), blob{bytes: data[:size+setPadding]}
	return cellIDs{Counts: packColumn(mem, counts), Sets: sets}
}
