package cubestore

import "context"

// shortBytes is the size up to which a bare list is copied, in one move, to lie with the others of its row. Uniting
// those then takes no branch and no cache miss for each cell. Runs need more ids than fit, unless an id is one byte.
const shortBytes = 32

// A unionInput is some cells' sets, sorted by row.
type unionInput struct {
	setReader
	ends    []inputPlace // of each row, which begins where the one before ends
	short   []byte
	extents []extent
}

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

// sort fills the input with some cells, which go to so many rows. It reads them in order, twice.
func (in *unionInput) sort(ctx context.Context, mem *arena, cells, rows []int32, n int) error {
	in.ends = borrowZeros[inputPlace](mem, n+1)
	err := shards(ctx, 1, len(cells), func(_, lo, hi int) { in.measure(cells[lo:hi], rows[lo:hi]) })
	if err != nil {
		return err
	}
	var next inputPlace
	for i, own := range in.ends {
		in.ends[i] = inputPlace{next.short, next.extents, next.short + own.short}
		next.short, next.extents = next.short+own.short, next.extents+own.extents
	}
	in.short, in.extents = borrow[byte](mem, next.short+padding), borrow[extent](mem, next.extents)
	return shards(ctx, 1, len(cells), func(_, lo, hi int) { in.place(cells[lo:hi], rows[lo:hi]) })
}

// measure adds to each row's end the room that its cells take.
func (in *unionInput) measure(cells, rows []int32) {
	var counts [chunkSize]int32
	ends, most, width := in.ends[1:], in.mostShort(), in.idBytes
	for lo := 0; lo < len(cells); lo += chunkSize {
		hi := min(len(cells), lo+chunkSize)
		gather(counts[:], &in.Counts, cells[lo:hi])
		for i, row := range rows[lo:hi] {
			end, isLong := &ends[row], int((most-counts[i%chunkSize])>>31) // -1 if so
			end.short += int(counts[i%chunkSize]) * width &^ isLong
			end.extents -= isLong
		}
	}
}

func (in *unionInput) place(cells, rows []int32) {
	var counts, next [chunkSize]int32
	var starts, stops [chunkSize]int64
	ends, most, width, data, short := in.ends[1:], in.mostShort(), in.idBytes, in.Sets.Data.bytes, in.short
	for lo := 0; lo < len(cells); lo += chunkSize {
		hi := min(len(cells), lo+chunkSize)
		gather(counts[:], &in.Counts, cells[lo:hi])
		gather(starts[:], &in.Sets.Starts, cells[lo:hi])
		for i, cell := range cells[lo:hi] {
			next[i%chunkSize] = cell + 1
		}
		gather(stops[:], &in.Sets.Starts, next[:hi-lo])
		for i, row := range rows[lo:hi] {
			end, count, start := &ends[row], counts[i%chunkSize], starts[i%chunkSize]
			switch at, size := end.short, int(count)*width; {
			case count > most:
				in.extents[end.extents] = extent{start, uint32(stops[i%chunkSize] - start), uint32(count)}
				end.extents++
			case at+shortBytes <= end.limit:
				list := [shortBytes]byte(data[start : start+shortBytes])
				*(*[shortBytes]byte)(short[at : at+shortBytes]), end.short = list, at+size
			default:
				end.short += copy(short[at:at+size], data[start:])
			}
		}
	}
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
	for len(extents) > 0 {
		some := extents[:min(len(extents), 32)]
		// The sets are far apart. Touching them all first lets the cache misses overlap.
		var touched byte
		for data, i := in.Sets.Data.bytes, 0; i < len(some); i++ {
			touched += data[some[i].start] + data[some[i].start+int64(some[i].size)]
		}
		b.touched = touched
		for _, e := range some {
			if data, bare := in.set(e); bare {
				b.addBare(in.setReader, data)
			} else {
				b.addRuns(data)
			}
		}
		if extents = extents[len(some):]; len(extents) > 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// appendRow appends a row's ids, repeats included.
func (in *unionInput) appendRow(ids []int32, row int) []int32 {
	short, extents := in.row(row)
	ids = in.appendSet(ids, short, true)
	for _, e := range extents {
		data, bare := in.set(e)
		ids = in.appendSet(ids, data, bare)
	}
	return ids
}
