package rewrite

import (
	"iter"
	"maps"
	"slices"
)

// A Plan serves a statement: scan the blocks that Finish names, then run Finish.
// A Plan is immutable, and holds for any session in which its Names mean the same.
type Plan struct {
	Finish *Step
	// Rendering, if set, returns a way to do without Finish, or nil.
	Rendering func() *Rendering

	Blocks []*Block // at any depth
	Calls  []Call
	// Reads lists the relations that Postgres still reads.
	Reads []Name
	// LiveSteps counts the steps that read them.
	LiveSteps int
	// Unshaped lists queries whose columns must be known. A plan that has any has nothing else: plan again with Options.Shapes.
	Unshaped []string
	// Untyped lists queries whose one column's type was guessed. The plan must
	// not run: have Postgres describe them, and plan again with Options.Types.
	Untyped []string
}

// A Step is a statement for Postgres. Its parameters are the client's, then Params.
type Step struct {
	SQL    string
	Params []Param
	// Live is set if it reads relations.
	Live bool
}

// Held is a step that runs once, and whose rows are passed to other steps.
type Held struct {
	*Step
	Types []Type // of its columns
}

// Part says which values make up a Param.
type Part uint8

// The parts of a mapping's tuples, of a block's result and of its details.
const (
	TupleValues  Part = iota // dimension Index of the mapping's tuples
	HeldValues               // column Index of Held
	KeyValues                // dimension Index; NULL where the row's grouping set does not use it
	StoredValues             // Block.Stored[Index]
	SetNumbers               // the row's grouping set, from 1
	RowNumbers               // from 0
	DetailRows               // the RowNumber to which a detail row belongs
	DetailValues             // dimension Index
	DetailCounts             // Detail.Counts[Index]
)

// A Param is a column of values, passed as an array.
type Param struct {
	Type   Type
	Part   Part
	Index  int
	Block  *Block // nil for TupleValues, HeldValues and a label's SetNumbers
	Held   *Held
	Detail int
	// Algebra, if set, gives the values in place of Block. It says what Part and Index mean.
	Algebra *Algebra
}

// A Mapping sends the combinations of some dimensions' values to groups. Its
// Step returns one row per group: an array of the combinations' numbers, from 1.
type Mapping struct {
	Dims []int
	Step *Step // nil if each combination is a group of its own; for JoinedRow, if all are one
	Uses Uses
	// Search, on some filters, returns a quicker way for a dimension with many values, or nil.
	Search func() *Search
}

// A Block is an aggregate query that a cube answers.
type Block struct {
	Cube   *Cube
	Tables map[int]Name // how the statement names each of the cube's tables that it uses
	// Within is the same for the tables inside its grouped subqueries, or behind its view.
	Within map[Name]*Table
	// Respelled is set if it matched by way of the cube's Spellings.
	Respelled bool
	// Builtins are names that were taken for Postgres's own.
	Builtins []Name
	// LeftOut is the cube's tables that the statement does not use. The block is wrong unless each matched no row twice.
	LeftOut []int
	Filters []*Mapping
	Keys    []*Mapping
	Sets    [][]int // of Keys
	Stored  []Stored
	Details []Detail
	Guards  []Guard
	// Twins are pairs of keys that may be one expression spelled two ways, which
	// would change the subtotals. They are not if their numbers of groups differ.
	Twins [][2]int
	// Foldable are keys that the planner may reduce to a constant, which it then does not make
	// NULL everywhere in subtotals. It cannot if they have more than one group.
	Foldable []int
	Join     *Join    // or nil
	Buckets  *Buckets // or nil
	// Repeats, if set, refuses the block unless no id, NULL included, has two rows in a group. Stored then has
	// the counts of the distinct ids and of all the ids, and that of the rows if the NULL id matters.
	Repeats *Refusal

	hosts *Held // the rows of the outer query that it is correlated with
	live  *liveQueries
}

// A Guard is a filter on no dimensions. The block is wrong unless it passes.
type Guard struct {
	*Mapping
	Otherwise *Refusal
}

// Stored is a measure, merged over the cells that pass Filters.
type Stored struct {
	Measure int // or CountRows
	Filters []*Mapping
}

// A Detail splits a block's rows by further dimensions, so that Postgres can aggregate their values.
type Detail struct {
	Dims   []int
	Counts []int // measures, CountRows first
}

// Relations yields each name by which the statement reads the block's rows, with the table that it must stand for.
func (b *Block) Relations() iter.Seq2[Name, *Table] {
	return func(yield func(Name, *Table) bool) {
		for table, name := range b.Tables {
			if !yield(name, b.Cube.Tables[table]) {
				return
			}
		}
		maps.All(b.Within)(yield)
	}
}

// uses returns the dimensions of each of the block's mappings and details.
func (b *Block) uses() [][]int {
	var all [][]int
	for _, m := range b.Mappings() {
		all = append(all, m.Dims)
	}
	for _, d := range b.Details {
		all = append(all, d.Dims)
	}
	return all
}

// Dims returns the cube's dimensions that the block's scans use.
func (b *Block) Dims() []int { return b.Own(slices.Concat(b.uses()...)) }

// Own returns the cube's dimensions behind some of the block's.
func (b *Block) Own(dims []int) []int {
	var own []int
	for _, dim := range dims {
		switch {
		case IsJoined(dim):
			own = union(own, b.Own(b.Join.Dims))
		case dim >= Earliest:
			own = union(own, []int{b.Buckets.Dim})
		default:
			own = union(own, []int{dim})
		}
	}
	return own
}

// measures returns those that the block's scans read, but for CountRows.
func (b *Block) measures() []int {
	var all []int
	for _, s := range b.Stored {
		all = append(all, s.Measure)
	}
	for _, d := range b.Details {
		all = append(all, d.Counts...)
	}
	return slices.DeleteFunc(all, func(m int) bool { return m == CountRows })
}

// Mappings returns each of the block's mappings once.
func (b *Block) Mappings() []*Mapping {
	all := slices.Concat(b.Filters, b.Keys)
	for _, s := range b.Stored {
		for _, m := range s.Filters {
			all = appendNew(all, m)
		}
	}
	return all
}

func (b *Block) storedType(i int) Type {
	if measure := b.Stored[i].Measure; measure != CountRows {
		return b.Cube.Measures[measure].result
	}
	return int8Type
}
