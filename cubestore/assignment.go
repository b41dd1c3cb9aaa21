package cubestore

import (
	"context"
	"slices"
	"sort"
)

// An assignment sends cells of a cuboid to rows. Both a scan and the making of a smaller cuboid merge by one.
type assignment struct {
	*cuboid
	mem   *arena
	cells []int32 // ascending
	rows  []int32 // cells[i] goes to rows[i]
	len   int     // rows are less than this

	oneToOne bool // cells[i] goes to row i, and each row has a cell
}

// merge returns the total of a column in each row. That of a row without cells is meaningless, unless the
// rule adds.
func (a *assignment) merge(ctx context.Context, c *column, rule mergeRule) ([]int64, error) {
	start := func() []int64 {
		totals := alloc[int64](a.mem, a.len)
		if rule != mergeAdd && !a.oneToOne {
			fill(totals, rule.identity())
		}
		return totals
	}
	totals := start()
	if a.oneToOne {
		gather(totals, c, a.cells)
		return totals, nil
	}
	if c.Bits == 0 && c.Base == 0 && rule == mergeAdd {
		return totals, nil
	}
	if c.Bits == 0 && (rule == mergeMax || c.Base == 0) {
		fill(totals, c.Base)
		return totals, nil
	}
	// Unless shards share no row, each worker needs totals of its own. That pays only when cells far outnumber
	// rows, and floats must then be added in one order, so that a query always gives the same digits.
	bounds, partials, limit := a.shardBounds(), [][]int64{totals}, workers()
	if !a.Sharded || a.sharesRows(bounds) {
		for len(bounds) > 2 && rule != mergeAddFloat && len(partials) < min(workers(), len(a.cells)/(4*a.len)) {
			partials = append(partials, start())
		}
		limit = len(partials)
	}
	err := eachShard(ctx, limit, bounds, func(worker, shard int) {
		values := borrow[int64](nil, chunkSize)
		for lo, hi := bounds[shard], bounds[shard+1]; lo < hi; lo += chunkSize {
			end := min(hi, lo+chunkSize)
			gather(values, c, a.cells[lo:end])
			rule.merge(partials[worker%len(partials)], a.rows[lo:end], values)
		}
		giveBack(nil, values)
	})
	for _, partial := range partials[1:] {
		rule.merge(totals, sequence(a.mem, a.len), partial)
		free(a.mem, partial)
	}
	return totals, err
}

// shardBounds divides the cells between cores. In a sharded cuboid, it cuts only where the first dimension changes.
func (a *assignment) shardBounds() []int {
	bounds := make([]int, 1, 2+len(a.cells)/shardSize)
	for end := shardSize; end < len(a.cells); end += shardSize {
		if a.Sharded {
			codes, rest := &a.Codes[a.Order[0]], a.cells[end:]
			last := codes.at(int(a.cells[end-1]))
			end += sort.Search(len(rest), func(i int) bool { return codes.at(int(rest[i])) != last })
		}
		if end < len(a.cells) {
			bounds = append(bounds, end)
		}
	}
	return append(bounds, len(a.cells))
}

// sharesRows is false if each shard's rows all come after those of the one before, as when they are grouped by
// the dimension that divides the shards.
func (a *assignment) sharesRows(bounds []int) bool {
	for i := 2; i < len(bounds); i++ {
		if slices.Max(a.rows[bounds[i-2]:bounds[i-1]]) >= slices.Min(a.rows[bounds[i-1]:bounds[i]]) {
			return true
		}
	}
	return false
}

func eachShard(ctx context.Context, limit int, bounds []int, f func(worker, shard int)) error {
	if len(bounds) == 2 {
		f(0, 0)
		return nil
	}
	return parallel(ctx, limit, len(bounds)-1, func(worker, shard int) error {
		f(worker, shard)
		return nil
	})
}
