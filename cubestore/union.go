package cubestore

import "context"

// taskCost is the least work that is worth handing to another core.
const taskCost = 100_000

// A union unites the id sets of each row's cells, which may be in several parts.
type union struct {
	mem     *arena
	len     int
	inputs  []unionInput
	blocks  int     // of the largest id space
	counts  []int64 // by row: the cells' ids, repeats included
	costs   []int64 // by row; 0 for one whose count has no repeats
	total   int64
	bitsets []*bitset // by worker
}

func newUnion(mem *arena, rows int) *union {
	return &union{mem: mem, len: rows, bitsets: make([]*bitset, workers())}
}

// include adds the cells of one cuboid. Where they far outnumber the rows, each core sorts its own share.
func (u *union) include(ctx context.Context, d *directory, a *assignment, space int) error {
	first, shares := len(u.inputs), max(1, min(len(u.bitsets), len(a.cells)/max(shardSize/2, 2*u.len)))
	for range shares {
		u.inputs = append(u.inputs, unionInput{setReader: d.setReader(a.cuboid, space)})
	}
	u.blocks = max(u.blocks, d.Spaces[space].blocks())
	if shares == 1 {
		return u.inputs[first].sort(ctx, u.mem, a.cells, a.rows, u.len)
	}
	return parallel(ctx, shares, shares, func(_, i int) error {
		lo, hi := len(a.cells)*i/shares, len(a.cells)*(i+1)/shares
		return u.inputs[first+i].sort(ctx, u.mem, a.cells[lo:hi], a.rows[lo:hi], u.len)
	})
}

// weigh finds each row's count and cost.
func (u *union) weigh() {
	u.counts, u.costs = alloc[int64](u.mem, u.len), borrow[int64](u.mem, u.len)
	for row := range u.costs {
		var listed, stored, sets, cost int64
		for i := range u.inputs {
			in := &u.inputs[i]
			short, extents := in.row(row)
			listed, sets = listed+int64(len(short)/in.idBytes), sets+int64(len(extents))
			for _, e := range extents {
				stored, cost = stored+int64(e.count), cost+cellCost+runCost+int64(e.size/8)
			}
		}
		u.counts[row], u.costs[row] = listed+stored, 0
		if listed+sets > 1 {
			u.costs[row] = cellCost + listed + cost
			u.total += u.costs[row]
		}
	}
}

func (u *union) bitset(worker int) *bitset {
	if u.bitsets[worker] == nil {
		u.mem.charge(int64(u.blocks) * blockBytes)
		u.bitsets[worker] = getBitset(u.blocks)
	}
	return u.bitsets[worker]
}

// release is called only after success, when the bitsets are empty.
func (u *union) release() {
	for _, b := range u.bitsets {
		if b != nil {
			u.mem.charge(-int64(u.blocks) * blockBytes)
			emptyBitsets.Put(b)
		}
	}
	for i := range u.inputs {
		u.inputs[i].release(u.mem)
	}
	giveBack(u.mem, u.costs)
}

// split returns the boundaries of ranges of rows that each make a task.
func (u *union) split() []int {
	if u.total < 2*taskCost {
		return []int{0, u.len}
	}
	target := min(max(taskCost/4, u.total/int64(16*len(u.bitsets))), 20*taskCost)
	bounds := []int{0}
	var cost int64
	for row, c := range u.costs {
		if cost += c; cost >= target || row == len(u.costs)-1 {
			bounds, cost = append(bounds, row+1), 0
		}
	}
	return bounds
}

// unite adds one of so many pieces of a row's cells to a worker's bitset.
func (u *union) unite(ctx context.Context, worker, row, piece, pieces int) (*bitset, error) {
	b := u.bitset(worker)
	for i := range u.inputs {
		if err := u.inputs[i].addTo(ctx, b, row, piece, pieces); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// countTogether counts a row that is too large a share of the work to leave to one core.
func (u *union) countTogether(ctx context.Context, row int) (int64, error) {
	pieces := 8 * len(u.bitsets)
	err := parallel(ctx, len(u.bitsets), pieces, func(worker, piece int) error {
		_, err := u.unite(ctx, worker, row, piece, pieces)
		return err
	})
	if err != nil {
		return 0, err
	}
	b := u.bitset(0)
	for _, other := range u.bitsets[1:] {
		if other != nil {
			b.absorb(other)
		}
	}
	return int64(b.takeCount(u.counts[row], u.inputs, row)), nil
}

// countDistinct returns how many ids each row has. If no two cells of a row can share an id, it needs no sets.
func (d *directory) countDistinct(ctx context.Context, a *assignment, space int, disjoint bool) ([]int64, error) {
	if disjoint {
		return a.merge(ctx, &a.Spaces[space].Counts, mergeAdd)
	}
	u := newUnion(a.mem, a.len)
	if err := u.include(ctx, d, a, space); err != nil {
		return nil, err
	}
	return u.count(ctx)
}

// count returns how many ids each row has.
func (u *union) count(ctx context.Context) (counts []int64, err error) {
	u.weigh()
	counts = u.counts
	share := max(2*taskCost, u.total*5/int64(4*len(u.bitsets)))
	for row, cost := range u.costs {
		if cost > share {
			if counts[row], err = u.countTogether(ctx, row); err != nil {
				return nil, err
			}
			u.costs[row], u.total = 0, u.total-cost
		}
	}
	bounds := u.split()
	err = parallel(ctx, len(u.bitsets), len(bounds)-1, func(worker, task int) error {
		for row := bounds[task]; row < bounds[task+1]; row++ {
			if u.costs[row] == 0 {
				continue
			}
			b, err := u.unite(ctx, worker, row, 0, 1)
			if err != nil {
				return err
			}
			counts[row] = int64(b.takeCount(counts[row], u.inputs, row))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	u.release()
	return counts, nil
}

// uniteSets returns each row's set of ids.
func (d *directory) uniteSets(ctx context.Context, a *assignment, space int) (cellIDs, error) {
	u := newUnion(a.mem, a.len)
	if err := u.include(ctx, d, a, space); err != nil {
		return cellIDs{}, err
	}
	u.weigh()
	bounds := u.split()
	// A task writes in its worker's arrays, and keeps a copy of just the right size.
	written, writers := make([]setWriter, len(bounds)-1), make([]setWriter, len(u.bitsets))
	err := parallel(ctx, len(u.bitsets), len(written), func(worker, task int) error {
		w := writers[worker]
		w = setWriter{a.mem, d.Spaces[space].idBytes(), w.data[:0], w.counts[:0], w.sizes[:0], 0, w.window}
		for row := bounds[task]; row < bounds[task+1]; row++ {
			b, err := u.unite(ctx, worker, row, 0, 1)
			if err != nil {
				return err
			}
			b.takeSet(&w, u.counts[row], u.inputs, row)
		}
		writers[worker] = w
		written[task] = setWriter{mem: a.mem, data: clone(a.mem, w.data), counts: clone(a.mem, w.counts), sizes: clone(a.mem, w.sizes), cost: w.cost}
		return nil
	})
	if err != nil {
		return cellIDs{}, err
	}
	u.release()
	return joinSets(a.mem, written), nil
}
