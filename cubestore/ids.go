package cubestore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// cellKeys list some keys, all less than limit, for each cell of the base cuboid.
type cellKeys struct {
	lists
	limit int
}

// sealSpace gives each base cell its set of ids of a field.
func (s *sealer) sealSpace(ctx context.Context, index int, known layers) (err error) {
	space := &s.dir.Spaces[index]
	f := &s.fields[space.Field]
	var keys cellKeys
	switch s.purpose {
	case forBuild:
		keys, err = s.assignIDs(ctx, index, known)
	case forMerge:
		keys = cellKeys{f.mergedIDs.settled, f.mergedIDs.codes}
		s.findAdditive(ctx, space, keys)
	case forDelta:
		keys, err = f.deltaIDs.finish(ctx, known, s.order)
	}
	if err != nil {
		return err
	}
	if space.Size = keys.limit; space.Size >= math.MaxInt32 {
		return fmt.Errorf("%w: field %d has more than 2^31 ids", ErrTooLarge, space.Field)
	}

	writers := make([]setWriter, 1+s.base.Cells/shardSize)
	err = shards(ctx, workers(), s.base.Cells, func(_, lo, hi int) {
		w := setWriter{mem: s.mem, idBytes: space.idBytes()}
		var scratch []int32
		for cell := lo; cell < hi; cell++ {
			scratch = grow(s.mem, scratch, len(keys.at(cell)))
			w.add(sortIDs(keys.at(cell), scratch))
		}
		free(s.mem, scratch)
		writers[lo/shardSize] = w
	})
	keys.free(s.mem)
	s.base.Spaces[index] = joinSets(s.mem, writers)
	return err
}

// sortIDs returns ids in order and without repeats, either in place or in scratch, which has room for as many.
func sortIDs(ids, scratch []int32) []int32 {
	if len(ids) <= 32 {
		for end, id := range ids { // an insertion sort with no branch on the values
			for i := end; i > 0; i-- {
				ids[i] = max(ids[i-1], min(ids[i], id))
			}
			ids[0] = min(ids[0], id)
		}
		return slices.Compact(ids)
	}
	var differing int32
	for _, id := range ids {
		differing |= id ^ ids[0]
	}
	scratch = scratch[:len(ids)]
	for shift := uint8(0); differing>>shift != 0; shift += 8 {
		var next [256]int32
		for _, id := range ids {
			next[uint8(id>>(shift&31))]++
		}
		var start int32
		for digit, n := range &next {
			next[digit], start = start, start+n
		}
		for _, id := range ids {
			at := &next[uint8(id>>(shift&31))]
			scratch[*at] = id
			*at++
		}
		ids, scratch = scratch, ids
	}
	return slices.Compact(ids)
}

// assignIDs finds the additive dimensions, and returns each cell's ids. Values that are not known get the next ids.
func (s *sealer) assignIDs(ctx context.Context, index int, known layers) (cellKeys, error) {
	space := &s.dir.Spaces[index]
	codes, values := s.equate(space.Field)
	s.findAdditive(ctx, space, codes)
	ids := alloc[int32](s.mem, codes.limit)
	defer free(s.mem, ids)
	size := known.size(space.Field) // none if the space is private
	if fill(ids, -1); size > 0 {
		if err := known.lookUp(ctx, space.Field, ids, values.value); err != nil {
			return cellKeys{}, err
		}
	}
	fresh, err := s.orderFresh(ctx, space.Additive, codes, ids)
	if err != nil {
		return cellKeys{}, err
	}
	for i, code := range fresh {
		ids[code] = int32(size + i)
	}
	if !space.Private {
		s.additions[index] = addition{space.Field, values, fresh, size}
	}
	translate(codes.items, ids)
	return cellKeys{codes.lists, size + len(fresh)}, nil
}

// equate returns each cell's codes of a field with one code for equal values, and, unless the field is Opaque,
// the form in which the dictionary holds those.
func (s *sealer) equate(field int) (codes cellKeys, values *coder) {
	f := &s.fields[field]
	codes = cellKeys{f.pairs.settled, f.values.len()}
	f.pairs = nil
	if f.typ.equalByBytes() {
		return codes, f.values
	}
	equal := alloc[int32](s.mem, codes.limit)
	defer free(s.mem, equal)
	if f.typ == Opaque {
		for code, rank := range s.ranks[field] {
			equal[code] = int32(rank)
		}
	} else {
		values = newCoder(s.mem)
		var key []byte
		for code := range equal {
			if v := f.values.value(code); v != nil {
				key = appendSortKey(key[:0], f.typ, v)
				equal[code] = values.codeOf(key)
			}
		}
		codes.limit = values.len()
	}
	translate(codes.items, equal)
	codes.dedupe(s.mem, codes.limit)
	return codes, values
}

// orderFresh lists the codes that occur and have no id yet. Those that always or usually have the same value of a
// dimension are neighbours, the most frequent first, so most of a cell's set lies in a short range and is dense
// at its start.
func (s *sealer) orderFresh(ctx context.Context, additive DimSet, codes cellKeys, ids []int32) ([]int32, error) {
	scratch := s.mem.sibling()
	defer scratch.release()
	uses, homes := alloc[int32](scratch, codes.limit), alloc[int32](scratch, codes.limit) // a cell of each code
	for cell := range codes.len() {
		for _, code := range codes.at(cell) {
			uses[code]++
			homes[code] = int32(cell)
		}
	}
	var used []int32
	for code, n := range uses {
		if n > 0 && ids[code] < 0 {
			used = append(grow(s.mem, used, 1), int32(code))
		}
		uses[code] = int32(bits.LeadingZeros32(uint32(n)))
	}
	if len(used) <= 1 {
		return used, nil
	}
	defer free(s.mem, used)
	var parts []keyPart
	addPart := func(size int, byCode []int32) {
		parts = append(parts, keyPart{size, func(dst []int32, lo int) {
			copy(dst, used[lo:])
			translate(dst, byCode)
		}})
	}
	for _, dim := range s.dir.sortOrder(additive) {
		addPart(s.dir.Dimensions[dim].Values.Len, gathered(scratch, &s.base.Codes[dim], homes))
	}
	for _, dim := range s.habits(s.base.Dims&^additive, codes) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		addPart(s.dir.Dimensions[dim].Values.Len, usualValues(scratch, &s.base.Codes[dim], codes))
	}
	addPart(33, uses)
	order, err := sortByKeys(ctx, scratch, len(used), parts)
	return pick(s.mem, used, order), err
}

// usualValues returns each key's value of a dimension: the one that most of its cells have, if there is one.
func usualValues(mem *arena, dim *column, keys cellKeys) []int32 {
	type vote struct{ value, lead int32 }
	votes := alloc[vote](mem, keys.limit)
	defer free(mem, votes)
	for cell := range keys.len() {
		value := int32(dim.at(cell))
		for _, key := range keys.at(cell) {
			v, step := votes[key], int32(-1)
			if v.lead == 0 {
				v.value = value
			}
			if v.value == value {
				step = 1
			}
			votes[key] = vote{v.value, v.lead + step}
		}
	}
	values := alloc[int32](mem, len(votes))
	for key, v := range votes {
		values[key] = v.value
	}
	return values
}

// habits returns those of dims in which an id tends to keep one value, as a user keeps to one platform. It
// judges from a sample of the ids, and gives the strongest first.
func (s *sealer) habits(dims DimSet, codes cellKeys) []int {
	const most, minStrength, habitPairs = 2, 0.4, 1 << 13
	shift := bits.Len(uint(len(codes.items) / habitPairs))
	stride, firstCell := int32(1)<<shift, make([]int32, codes.limit>>shift+1) // plus one
	var firsts, repeats []int32
	cell := 0
	for i, code := range codes.items {
		if code&(stride-1) != 0 {
			continue
		}
		for codes.starts[cell+1] <= i {
			cell++
		}
		if first := &firstCell[code>>shift]; *first == 0 {
			*first = int32(cell) + 1
		} else {
			firsts, repeats = append(firsts, *first-1), append(repeats, int32(cell))
		}
	}

	strength := map[int]float64{}
	for _, dim := range dims.Dims() {
		a, b := gathered(nil, &s.base.Codes[dim], firsts), gathered(nil, &s.base.Codes[dim], repeats)
		frequency := alloc[int32](s.mem, s.dir.Dimensions[dim].Values.Len)
		for _, value := range b {
			frequency[value]++
		}
		var agreed, alike int
		for i, value := range a {
			agreed, alike = agreed+bit(value == b[i]), alike+int(frequency[value])
		}
		free(s.mem, frequency)
		byChance := float64(alike) / float64(max(len(b), 1))
		strength[dim] = (float64(agreed) - byChance) / (float64(len(a)+1) - byChance)
	}
	habits := slices.DeleteFunc(dims.Dims(), func(dim int) bool { return strength[dim] < minStrength })
	slices.SortStableFunc(habits, func(a, b int) int { return cmp.Compare(strength[b], strength[a]) })
	return habits[:min(most, len(habits))]
}
