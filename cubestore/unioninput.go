package cubestore

import "context"

// shortBytes is the size up to which a bare list is copied, in one move, to lie with the others of its row. Uniting
// those then takes no branch and no cache miss for each cell.
const shortBytes = 32

// A unionInput is some cells' sets, sorted by row.
type unionInput struct {
	setReader
	ends    []inputPlace // of each row, which begins where the one before ends
	short   []byte
	extents []extent
}

// An inputPlace is laid out as placeAVX512 expects.
type inputPlace struct {
	short, extents int
	limit          int // of short, while that moves towards it
}

// An extent is where a set that is not short is stored.
type extent struct {
	start       int64
	size, count uint32
}

func (in *unionInput) row(row int) (short []byte, extents []extent) {
	from, to := in.ends[row], in.ends[row+1]
	return in.short[from.short:to.short], in.extents[from.extents:to.extents]
}

func (in *unionInput) set(e extent) (data []byte, bare bool) {
	return in.slice(e.start, e.start+int64(e.size), int64(e.count))
}

// mostShort returns the most ids that a short list has.
func (in *unionInput) mostShort() int32 { return int32(min(shortBytes/in.idBytes, minIDsPerRun-1)) }

// sort fills the input with some cells, which go to so many rows. It reads them in order.
func (in *unionInput) sort(ctx context.Context, mem *arena, cells, rows []int32, n int) error {
	counts := borrow[int32](mem, len(cells))
	defer giveBack(mem, counts)
	in.ends = borrowZeros[inputPlace](mem, n+1)
	err := shards(ctx, 1, len(cells), func(_, lo, hi int) {
		gather(counts[lo:hi], &in.Counts, cells[lo:hi])
		in.measure(rows[lo:hi], counts[lo:hi])
	})
	if err != nil {
		return err
	}
	var next inputPlace
	for i, own := range in.ends {
		in.ends[i] = inputPlace{next.short, next.extents, next.short + own.short}
		next.short, next.extents = next.short+own.short, next.extents+own.extents
	}
	in.short, in.extents = borrow[byte](mem, next.short+padding), borrow[extent](mem, next.extents)
	return shards(ctx, 1, len(cells), func(_, lo, hi int) {
		for ; lo < hi; lo += chunkSize {
			end := min(hi, lo+chunkSize)
			in.place(cells[lo:end], rows[lo:end], counts[lo:end])
		}
	})
}

// isLong returns -1 unless a set of so many ids is short, and otherwise 0.
func isLong(count, most int32) int { return (int(most) - int(uint32(count))) >> 63 }

// measure adds to each row's end the room that its sets take.
func (in *unionInput) measure(rows, counts []int32) {
	ends, most, width := in.ends[1:], in.mostShort(), in.idBytes
	for i, count := range counts[:len(rows)] {
		end, long := &ends[rows[i]], isLong(count, most)
		end.short += int(count) * width &^ long
		end.extents -= long
	}
}

// place copies the short lists of a chunk of cells, and then notes where the other sets are. Taking one kind at a
// time spares a branch that cannot be predicted.
func (in *unionInput) place(cells, rows, counts []int32) {
	var starts [chunkSize + vectorLanes]int64 // with room to look ahead
	var longs [chunkSize + 1]uint16
	gather(starts[:], &in.Sets.Starts, cells)
	for _, i := range in.placeShort(rows, counts, starts[:len(rows)], longs[:]) {
		end := &in.ends[rows[i]+1]
		in.extents[end.extents] = extent{starts[i], uint32(in.Sets.Starts.at(int(cells[i])+1) - starts[i]), uint32(counts[i])}
		end.extents++
	}
}

// placeShort returns, in longs, the indexes of the sets that it leaves.
func (in *unionInput) placeShort(rows, counts []int32, starts []int64, longs []uint16) []uint16 {
	ends, most, width, data, short, n := in.ends[1:], in.mostShort(), in.idBytes, in.Sets.Data.bytes, in.short, 0
	if vectors == avx512 {
		last := len(data[shortBytes:])
		return longs[:placeAVX512(address(ends), address(short), address(rows), address(counts), address(starts), address(longs), len(rows), address(data), last, width, int(most))]
	}
	for i, row := range rows {
		long := isLong(counts[i], most) // and then nothing is kept of what is moved
		end, start, size := &ends[row], int(starts[i])&^long, int(counts[i])*width&^long
		longs[n], n = uint16(i), n-long
		if at := end.short; at+shortBytes <= end.limit {
			list := [shortBytes]byte(data[start : start+shortBytes])
			*(*[shortBytes]byte)(short[at : at+shortBytes]), end.short = list, at+size
		} else if size > 0 {
			end.short += copy(short[at:at+size], data[start:])
		}
	}
	return longs[:n]
}

func (in *unionInput) release(mem *arena) {
	giveBack(mem, in.ends)
	giveBack(mem, in.short)
	giveBack(mem, in.extents)
}

// addTo unites with b one of so many pieces of a row.
func (in *unionInput) addTo(ctx context.Context, b *bitset, row, piece, pieces int) error {
	short, extents := in.row(row)
	if ids := len(short) / in.idBytes; pieces > 1 {
		short = short[ids*piece/pieces*in.idBytes : ids*(piece+1)/pieces*in.idBytes]
		extents = extents[len(extents)*piece/pieces : len(extents)*(piece+1)/pieces]
	}
	b.addBare(in.setReader, short)
	for i, e := range extents {
		if i+prefetchDistance < len(extents) {
			in.prefetch(extents[i+prefetchDistance])
		}
		if data, bare := in.set(e); bare {
			b.addBare(in.setReader, data)
		} else {
			b.addRuns(data)
		}
		if i%chunkSize == chunkSize-1 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// prefetchDistance is how many sets ahead a union asks for, since they are far apart.
const prefetchDistance = 6

func (in *unionInput) prefetch(e extent) {
	start := int(e.start)
	lines := [...]int{start, start + 64, start + 128, start + 192}
	prefetch(in.Sets.Data.bytes, lines[:])
}

// eachSet visits the encoded sets of a row. An input's short lists are one, in no order.
func eachSet(inputs []unionInput, row int, visit func(r setReader, data []byte, bare bool)) {
	for i := range inputs {
		in := &inputs[i]
		short, extents := in.row(row)
		visit(in.setReader, short, true)
		for _, e := range extents {
			data, bare := in.set(e)
			visit(in.setReader, data, bare)
		}
	}
}
