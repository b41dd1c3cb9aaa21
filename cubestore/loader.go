package cubestore

import (
	"fmt"
	"math"
	"slices"
	"sync"
)

// maxRows keeps a sum of 32-bit values within 64 bits.
const maxRows = math.MaxUint32

var errTooManyRows = fmt.Errorf("%w: more than 2^32 rows", ErrTooLarge)

// A purpose is what a loader makes.
type purpose uint8

const (
	forBuild purpose = iota
	forMerge
	forDelta // which has no Rank, and leaves the dictionary as it is
)

// A loader aggregates rows, or the cells of other parts, into the cells of the base cuboid. They come through intakes.
type loader struct {
	purpose    purpose
	schema     Schema
	dictionary *Dictionary
	mem        *arena
	rows       int64
	bytes      int64 // of the input
	fields     []fieldLoader
	given      []int // the fields that a row has, in order
	dims       DimSet
	// partials are those of [NewGroupedBuilder], or nil if the rows are not grouped.
	partials []Measure

	mu            sync.Mutex // among intakes, over the four below
	keyLayout     keyLayout
	cells         *coder // of the keys
	counts        *lane
	partitionRows *lane // by code, in a build

	observe func(*batch) // unless nil, is shown each batch of a build with one stream
}

// A fieldLoader keeps what the measures need of one field. Parts that none needs are nil.
type fieldLoader struct {
	mu     sync.Mutex // among intakes
	typ    Type
	values *coder
	nulls  *lane
	// If the first rows had mostly NULL, nulls counts the others until it is sealed, which is less work.
	started, inverted bool
	accumulators      []*accumulator
	pairs             *pairSet // of codes: for Min and Max of a type that is not scalar, and a build's Distinct
	mergedIDs         *pairSet
	deltaIDs          *deltaIDs
}

// newLoader returns a loader for rows that have only the given fields.
func newLoader(p purpose, s Schema, given []int, d *Dictionary, mem *arena) *loader {
	l := &loader{
		purpose:    p,
		schema:     s.clone(),
		dictionary: d,
		mem:        mem,
		fields:     make([]fieldLoader, len(s.Fields)),
		given:      given,
		cells:      newCoder(mem),
		counts:     newLane(mem, mergeAdd),

		partitionRows: newLane(mem, mergeAdd),
	}
	for _, i := range given {
		f := &l.fields[i]
		f.typ = s.Fields[i]
		for _, m := range s.Measures {
			if m.Field == i {
				l.require(m)
			}
		}
		if i < s.Dimensions {
			l.dims |= 1 << i
		}
		if i < s.Dimensions || f.pairs != nil {
			f.values = newCoder(mem)
		}
	}
	return l
}

func (l *loader) require(m Measure) {
	f, op, mem := &l.fields[m.Field], m.Op, l.mem
	f.nulls = newLane(mem, mergeAdd)
	switch {
	case op == Distinct && l.purpose == forMerge:
		f.mergedIDs = &pairSet{mem: mem}
	case op == Distinct && l.purpose == forDelta:
		if l.schema.splittable(m) {
			f.deltaIDs = &deltaIDs{field: m.Field, typ: f.typ, dictionary: l.dictionary, mem: mem, unknown: newCoder(mem)}
		}
	case op == Distinct || op.isExtreme() && !f.typ.isScalar():
		f.pairs = &pairSet{mem: mem}
	case op != Count && f.accumulator(op) == nil:
		f.accumulators = append(f.accumulators, newAccumulator(mem, op, f.typ))
	}
}

func (f *fieldLoader) accumulator(op Op) *accumulator {
	if at := slices.IndexFunc(f.accumulators, func(a *accumulator) bool { return a.op == op }); at >= 0 {
		return f.accumulators[at]
	}
	return nil
}

// check refuses a value that the field's measures could not read.
func (f *fieldLoader) check(values fieldValues) error {
	if f.typ <= Opaque || f.accumulators == nil && f.pairs == nil && f.deltaIDs == nil {
		return nil
	}
	size := int32(f.typ.size())
	for i, s := range values.spans {
		if (s.size != size || size == 0) && !f.typ.accepts(values.at(i)) {
			return fmt.Errorf("a value of %d bytes is not of the field's type", s.size)
		}
	}
	return nil
}

// countNulls takes the cells of the rows that have a value, and of those that do not. All are less than limit.
func (f *fieldLoader) countNulls(present, absent []int32, limit int) {
	if !f.started {
		f.started, f.inverted = true, len(absent) > len(present)
	}
	if f.inverted {
		absent = present
	}
	f.nulls.count(absent, limit)
}

// settleNulls makes nulls what its name says, given the rows of every cell.
func (f *fieldLoader) settleNulls(rows []int64) {
	if f.inverted {
		nulls := f.nulls.first(len(rows))
		for cell, present := range nulls {
			nulls[cell] = rows[cell] - present
		}
	}
}
