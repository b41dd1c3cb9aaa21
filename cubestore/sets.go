package cubestore

import (
	"encoding/binary"
	"math/bits"
	"sort"
)

// idSets hold a set of ids for each cell of a cuboid. A small or scattered set is a bare list of ids, which
// its length gives away. Any other is a series of runs.
type idSets struct {
	Starts column `json:"starts"` // one more offset into Data than there are cells
	Data   blob   `json:"data"`
	Cost   int64  `json:"cost"` // of uniting them all
}

// setPadding follows the last set, so that any can be read a block at a time.
const setPadding = blockBytes

// Costs are in units of what it takes to set one id's bit, which is about half a nanosecond.
const (
	cellCost  = 12 // of finding a cell's set
	runCost   = 24 // or of a bare list that is not short
	blockCost = 1  // of a packed or dense one, beside its bytes
	// bytesPerCost is how many bytes of those come from memory in one unit.
	bytesPerCost = 24
)

// idBytes returns the width of an id in a bare list.
func (s idSpace) idBytes() int { return max(1, (bits.Len(uint(s.Size))+7)/8) }

func (s idSpace) blocks() int { return (s.Size + blockIDs - 1) / blockIDs }

// A setReader decodes the sets of one cuboid and id space.
type setReader struct {
	*cellIDs
	idBytes int
	idMask  uint32
}

func (d *directory) setReader(c *cuboid, space int) setReader {
	width := d.Spaces[space].idBytes()
	return setReader{&c.Spaces[space], width, uint32(uint64(1)<<(8*width) - 1)}
}

// slice returns an encoded set, and whether it is a bare list.
func (r setReader) slice(start, end, count int64) (data []byte, bare bool) {
	return r.Sets.Data.bytes[start:end], end-start == count*int64(r.idBytes)
}

// bareID returns the id at a byte offset of a bare list. It reads past the list, into the next or the padding.
func bareID(list []byte, at int, mask uint32) uint32 {
	return binary.LittleEndian.Uint32(list[at:at+4:at+4]) & mask
}

// appendIDs appends a cell's ids in ascending order.
func (r setReader) appendIDs(ids []int32, cell int32) []int32 {
	data, bare := r.slice(r.Sets.Starts.at(int(cell)), r.Sets.Starts.at(int(cell)+1), r.Counts.at(int(cell)))
	return r.appendSet(ids, data, bare)
}

func (r setReader) appendSet(ids []int32, data []byte, bare bool) []int32 {
	if !bare {
		return appendRuns(ids, data)
	}
	for at := 0; at < len(data); at += r.idBytes {
		ids = append(ids, int32(bareID(data, at, r.idMask)))
	}
	return ids
}

func appendRuns(ids []int32, data []byte) []int32 {
	for next := new(run); len(data) > 0; {
		data = next.cut(data)
		ids = next.appendIDs(ids)
	}
	return ids
}

// A runForm is how a run holds the ids of its blocks.
type runForm uint8

const (
	offsetRun runForm = iota // a 16-bit offset for each
	packedRun                // the blocks' masks, and then their packed bytes
	denseRun                 // the blocks themselves
)

const (
	// runHeader has the first block in 4 bytes, the size of the rest in 2, the number of blocks, and the form.
	runHeader = 8
	// A run lies within one window, which is the reach of an offset.
	windowIDs    = 1 << 16
	windowBlocks = windowIDs / blockIDs
	windowWords  = windowIDs / 64
)

// A run is part of an encoded set.
type run struct {
	form       runForm
	first, end int // blocks
	skipped    int // the ids before the first block that offsets count
	masks      []byte
	entries    []byte
}

// cut sets r to the first of some runs, and returns the others.
func (r *run) cut(data []byte) (rest []byte) {
	header := binary.LittleEndian.Uint64(data)
	size, blocks, masks := runHeader+int(uint16(header>>32)), int(uint8(header>>48)), runHeader
	if r.form = runForm(header >> 56); r.form == packedRun {
		masks += blocks * maskBytes
	}
	r.first, r.end, r.skipped = int(uint32(header)), int(uint32(header))+blocks, 0
	r.masks, r.entries = data[runHeader:masks], data[masks:size]
	return data[size:]
}

// narrow leaves what the run has from block lo up to hi, of which there must be some, and counts its blocks from lo.
func (r *run) narrow(lo, hi int) {
	from, to := max(lo, r.first)-r.first, min(hi, r.end)-r.first
	if r.end > hi {
		r.entries = r.entries[:r.entriesBefore(to)]
	}
	if from > 0 {
		r.entries = r.entries[r.entriesBefore(from):]
	}
	if r.form == packedRun {
		r.masks = r.masks[from*maskBytes : to*maskBytes]
	}
	r.first, r.end, r.skipped = r.first+from-lo, r.first+to-lo, from*blockIDs
}

// entriesBefore returns how many bytes of entries the run's first so many blocks have.
func (r *run) entriesBefore(blocks int) int {
	switch r.form {
	case offsetRun:
		return 2 * sort.Search(len(r.entries)/2, func(i int) bool { return int(binary.LittleEndian.Uint16(r.entries[2*i:])) >= blocks*blockIDs })
	case packedRun:
		return countStored(r.masks[:blocks*maskBytes])
	default:
		return blocks * blockBytes
	}
}

func (r *run) orInto(words []uint64) {
	switch words = words[r.first*blockWords : r.end*blockWords : len(words)]; r.form {
	case offsetRun:
		setOffsets(words, r.entries, r.skipped)
	case packedRun:
		orPacked(words, r.masks, r.entries)
	default:
		orWords(words, r.entries)
	}
}

func (r *run) appendIDs(ids []int32) []int32 {
	switch entries := r.entries; r.form {
	case offsetRun:
		for origin := int32(r.first*blockIDs) - int32(r.skipped); len(entries) >= 2; entries = entries[2:] {
			ids = append(ids, origin+int32(binary.LittleEndian.Uint16(entries)))
		}
	case packedRun:
		for block := r.first; block < r.end; block++ {
			ids, entries = appendPacked(ids, block, binary.LittleEndian.Uint64(r.masks[(block-r.first)*maskBytes:]), entries)
		}
	default:
		for at := 0; at < len(entries); at += 8 {
			ids = appendBits(ids, r.first*blockWords+at/8, binary.LittleEndian.Uint64(entries[at:]))
		}
	}
	return ids
}

func (r *run) count() int {
	if r.form == offsetRun {
		return len(r.entries) / 2
	}
	return countStored(r.entries)
}
