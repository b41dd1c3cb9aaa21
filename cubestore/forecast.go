package cubestore

import (
	"context"
	"math"
	"time"
)

// What a build's steps take on one core, as measured on the workloads.
const (
	fieldTime = 20 * time.Nanosecond  // to take in a value
	pairTime  = 150 * time.Nanosecond // to find a row's id, and put it in the base
	cellTime  = 25 * time.Nanosecond  // for each dimension and lane of a base cell
	workTime  = 2 * time.Nanosecond   // for each unit of the planner's work
)

// A forecast scales the part that a sample has made.
type forecast struct {
	*directory
	fields []fieldLoader
	codes  [][]int32
	scale  float64

	survey
	all               sample
	valueBytes, index float64 // of the dimensions' values, and of the dictionary
}

func (f *forecast) run(ctx context.Context, l Layout, e *Estimate) error {
	f.surveyRows()
	base := f.baseOptions()
	var baseBytes float64
	for _, o := range base {
		baseBytes += o.bytes
	}
	b := budget{l, int64(f.rows), int64(f.index), f.usualSpare(f.InputBytes, int64(baseBytes))}
	p, err := f.newPlanner(ctx, f.survey, base, b)
	if err != nil {
		return err
	}
	kept := int64(f.valueBytes+baseBytes) + p.unbuilt()
	spare, err := b.target(kept, p.unbuilt())
	p.choose(spare)

	e.Kept = kept + b.dictionary
	e.Bytes, e.Cuboids = e.Kept, f.describe(p)
	var work float64
	for i := range p.taken {
		if work += p.workOf(&p.taken[i]); i >= p.required {
			e.Bytes += int64(p.taken[i].bytes)
		}
	}
	cpu := f.rows*float64(len(f.fields))*float64(fieldTime) + work*float64(workTime) +
		base[0].cells*float64(len(f.Dimensions)+len(f.Lanes))*float64(cellTime)
	for _, pairs := range f.pairs {
		cpu += pairs * float64(pairTime)
	}
	e.Build = time.Duration(cpu / math.Sqrt(float64(workers()))) // some steps use only one core
	return err
}

// surveyRows uses only some of the rows for the many cuboids that are small enough to be candidates.
func (f *forecast) surveyRows() {
	f.rows = f.scale * float64(f.Rows)
	f.all = sampleRows(f.codes[:len(f.Dimensions)], 1, f.scale)
	some := sampleRows(f.codes[:len(f.Dimensions)], 1+int(f.Rows)/(2*sampledCells), f.scale)
	required := byCuboid(f.required())
	f.cells = func(dims DimSet) float64 {
		if required[dims] != nil {
			return f.all.cells(dims)
		}
		return some.cells(dims)
	}
	for dim := range f.Dimensions {
		d := &f.Dimensions[dim]
		values := extrapolate(f.codes[dim], d.Values.Len, f.scale)
		f.values = append(f.values, values)
		f.valueBytes += 3*entryBytes + float64(len(d.Stored.Data.bytes)+len(d.Stored.Numbers.Data.bytes))*values/float64(max(d.Values.Len, 1))
	}
	var histories []idHistory
	for _, space := range f.Spaces {
		values := f.fields[space.Field].values
		h := newIDHistory(f.codes[space.Field], values, f.all, f.scale)
		histories, space.Size = append(histories, h), int(min(h.ids, math.MaxInt32))
		f.spaces, f.pairs = append(f.spaces, space), append(f.pairs, h.pairs(allDims(len(f.Dimensions))))
		if size := float64(len(values.data)) / float64(max(values.len(), 1)); !space.Private {
			f.index += h.ids * (1.5*idSlotSize + size)
		}
	}
	f.sets = func(space int, dims DimSet) (ids, sparse, blocks float64) {
		ids = histories[space].pairs(dims)
		return ids, ids, 0
	}
}

// baseOptions returns the totals first.
func (f *forecast) baseOptions() []option {
	dims := allDims(len(f.Dimensions))
	cells := min(f.all.cells(dims), f.mostCells(dims, f.values))
	options := []option{f.totalsOption(f.directory, dims, cells)}
	for space, ids := range f.Spaces {
		options = append(options, f.setsOption(dims, space, cells, f.mostCells(ids.Additive, f.values)))
	}
	for i := range options {
		options[i].built = true
	}
	return options
}

// describe lists the planned cuboids as a part would.
func (f *forecast) describe(p *planner) []CuboidInfo {
	planned, at := *f.directory, map[DimSet]*cuboid{}
	planned.Cuboids = nil
	for _, o := range p.taken {
		if at[o.dims] == nil {
			at[o.dims] = &cuboid{Dims: o.dims, Cells: int(o.cells), info: CuboidInfo{Dims: o.dims, Cells: int(o.cells)}}
			planned.Cuboids = append(planned.Cuboids, at[o.dims])
		}
		info := &at[o.dims].info
		info.Bytes, info.Sets = info.Bytes+int64(o.bytes), info.Sets || o.sets
	}
	return planned.nameDeclared()
}

// sampleRows takes every so many of some rows, given their codes by dimension.
func sampleRows(codes [][]int32, step int, scale float64) sample {
	s := sample{len: 1, scale: 1, codes: make([][]int32, len(codes))}
	for dim, column := range codes {
		for row := 0; row < len(column); row += step {
			s.codes[dim] = append(s.codes[dim], column[row])
		}
		s.len = len(s.codes[dim])
		s.scale = scale * float64(len(column)) / float64(max(s.len, 1))
	}
	return s
}

// An idHistory says how alike the rows of one id are.
type idHistory struct {
	rows, ids float64
	// agreements has, for some rows whose id came before, the dimensions in which the two rows agree.
	agreements []DimSet
}

func newIDHistory(codes []int32, values *coder, rows sample, scale float64) (h idHistory) {
	const enough = 2048
	last := make([]int, values.len()) // plus one
	var counted []int32
	var agreements []DimSet
	for row, code := range codes {
		if code == values.null {
			continue
		}
		if last[code] > 0 {
			var agreed DimSet
			for dim, own := range rows.codes {
				if own[row] == own[last[code]-1] {
					agreed |= 1 << dim
				}
			}
			agreements = append(agreements, agreed)
		}
		counted, last[code] = append(counted, code), row+1
	}
	for i := 0; i < len(agreements); i += 1 + len(agreements)/enough {
		h.agreements = append(h.agreements, agreements[i])
	}
	h.rows, h.ids = scale*float64(len(counted)), extrapolate(counted, values.len(), scale)
	return h
}

// pairs estimates how many ids the sets of a cuboid hold, as if each id's rows fell evenly into as many cells as
// would make them agree that often.
func (h idHistory) pairs(dims DimSet) float64 {
	agreed := 0
	for _, agreement := range h.agreements {
		if agreement.covers(dims) {
			agreed++
		}
	}
	if agreed == 0 {
		return h.rows
	}
	cells := h.ids * float64(len(h.agreements)) / float64(agreed)
	return max(h.ids, -cells*math.Expm1(-h.rows/cells))
}
