package cubestore

import (
	"errors"
	"fmt"
	"slices"
)

// Layout guides which cuboids a part has, and how their cells are sorted. It changes no answer. The zero value
// leaves everything to the data.
type Layout struct {
	// MaxSize is the most bytes that the cube's parts and dictionary may take together, or 0 for a default that
	// follows the size of the input.
	MaxSize int64
	// Rows is how many rows the whole cube has, built or not, so that the part takes only its share of MaxSize.
	// It may be 0 if the part is the whole.
	Rows int64
	// Kept is the sum of [Part.Kept] over the cube's other parts.
	Kept int64
	// OrderBy lists the dimensions that sort first.
	OrderBy []int
	// ShardBy is empty, or the dimension whose equal values a scan keeps in one shard. It sorts before all others.
	ShardBy DimSet
	// Workload is what queries have asked for so far.
	Workload Workload
}

func (l Layout) validate(s Schema) error {
	missing := func(dim int) bool { return dim < 0 || dim >= s.Dimensions }
	switch {
	case l.MaxSize < 0 || l.Rows < 0 || l.Kept < 0:
		return errors.New("cubestore: invalid layout: a size is negative")
	case slices.ContainsFunc(l.OrderBy, missing) || len(slices.Compact(slices.Sorted(slices.Values(l.OrderBy)))) < len(l.OrderBy):
		return fmt.Errorf("cubestore: invalid layout: the order %v names a missing dimension, or one twice", l.OrderBy)
	case l.ShardBy.count() > 1 || slices.ContainsFunc(l.ShardBy.Dims(), missing):
		return fmt.Errorf("cubestore: invalid layout: cannot shard by %v", l.ShardBy.Dims())
	}
	return nil
}

// BudgetError reports that [Layout].MaxSize cannot hold what a cube must keep.
type BudgetError struct {
	MaxSize int64
	// Needed is the size of the base cuboids, the declared ones and the dictionary, as far as they were built.
	Needed int64
	// Declared is how much of that this part's declared cuboids take, and Dictionary how much the ids do.
	Declared, Dictionary int64
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("cubestore: the cube needs at least %d bytes (%d for declared cuboids, %d for its dictionary), and its budget is %d",
		e.Needed, e.Declared, e.Dictionary, e.MaxSize)
}

// A budgetRule returns the bytes to spend on cuboids that were not declared, when there is no MaxSize.
type budgetRule func(*directory) int64

func defaultBudget(d *directory) int64 { return d.usualSpare(d.InputBytes, d.base().size()) }

func (d *directory) usualSpare(input, base int64) int64 {
	least := min(16<<20, max(2<<20, input/2))
	if p := d.Schema.Partition; p >= 0 && d.Dimensions[p].Values.Len == 1 {
		least = 2 << 20 // it is one of many, and likely to be built again soon
	}
	return max(input/20*3, base, least)
}

// headroom is the part of its spare bytes that a part leaves unspent, so that its share can shrink a little,
// as the cube grows, before it must be written again.
const headroom = 0.05

// A budget is what one part may take.
type budget struct {
	Layout
	rows       int64 // of the part
	dictionary int64
	usual      int64 // the spare bytes if there is no MaxSize
}

// spare returns how many bytes the part may take beyond those that it must keep. So many of those are declared.
func (b budget) spare(kept, declared int64) (int64, error) {
	if b.MaxSize == 0 {
		return b.usual, nil
	}
	needed := b.dictionary + b.Kept + kept
	if needed > b.MaxSize {
		return 0, &BudgetError{MaxSize: b.MaxSize, Needed: needed, Declared: declared, Dictionary: b.dictionary}
	}
	share := float64(max(b.rows, 1)) / float64(max(b.Rows, b.rows, 1))
	// The second leaves room for what the parts that are not yet built will have to keep.
	spare := min(share*float64(b.MaxSize-needed), share*float64(b.MaxSize-b.dictionary)-float64(kept))
	return int64(max(0, min(spare, 1<<60))), nil
}

// target is the part of spare that a plan aims at.
func (b budget) target(kept, declared int64) (int64, error) {
	spare, err := b.spare(kept, declared)
	if b.MaxSize > 0 {
		spare -= int64(headroom * float64(spare))
	}
	return spare, err
}
