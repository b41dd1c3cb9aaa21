package cubestore

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// An idDomain says which value each id stands for. The ids of its ranges come one after another, and then those of
// its extra values. A value goes by the first id that it has.
type idDomain struct {
	typ    Type // of the extra values; wide enough for all
	ranges []idRange
	extra  *valueList // nil if there are none
}

// An idRange is the first ids of a field.
type idRange struct {
	idSource
	size int
}

type idSource struct {
	dictionary *Dictionary
	field      int
	typ        Type
	owner      *directory // of private ids, which are not in the dictionary
}

// domain returns that of a member's ids of one space.
func (v *View) domain(m *member, space idSpace) *idDomain {
	source := idSource{dictionary: m.dictionary, field: space.Field, typ: v.schema.Fields[space.Field]}
	if space.Private {
		source.owner = m.dir
	}
	d := &idDomain{typ: source.typ, ranges: []idRange{{source, space.Size}}}
	if v.delta != nil && m.Part == v.delta.part {
		if d.extra = v.delta.unseen[space.Field]; d.extra != nil {
			d.ranges[0].size -= d.extra.Len
		}
	}
	return d
}

// start returns the first id of a range, or of the extra values that follow the last.
func (d *idDomain) start(index int) (id int) {
	for _, r := range d.ranges[:index] {
		id += r.size
	}
	return id
}

func (d *idDomain) size() int {
	if d.extra == nil {
		return d.start(len(d.ranges))
	}
	return d.start(len(d.ranges)) + d.extra.Len
}

// includes reports whether each of e's ids means the same in d.
func (d *idDomain) includes(e *idDomain) bool {
	if e.extra != nil {
		return d.extra == e.extra && slices.Equal(d.ranges, e.ranges)
	}
	last := len(e.ranges) - 1
	return last < 0 || last < len(d.ranges) && slices.Equal(d.ranges[:last], e.ranges[:last]) &&
		d.ranges[last].idSource == e.ranges[last].idSource && d.ranges[last].size >= e.ranges[last].size
}

// commonDomain returns a domain for all the sets, and copies in it of those that it does not include.
func commonDomain(ctx context.Context, mem *arena, all []*storedSets) (*idDomain, map[*storedSets]*storedSets, error) {
	common := &idDomain{}
	for _, s := range all {
		if s.domain.includes(common) {
			common = s.domain
		}
	}
	if !slices.ContainsFunc(all, func(s *storedSets) bool { return !common.includes(s.domain) }) {
		return common, nil, nil
	}
	common, err := uniteRanges(all)
	if err != nil {
		return nil, nil, err
	}
	extra, adopted := newCoder(mem), map[*storedSets]*storedSets{}
	translators := make([]*translator, len(all))
	for i, s := range all {
		if !common.includes(s.domain) {
			if translators[i], err = common.translator(ctx, mem, s.domain, extra); err != nil {
				return nil, nil, err
			}
		}
	}
	if extra.len() > 0 {
		common.extra = new(packValues(mem, extra.len(), extra.value))
	}
	if common.size() >= math.MaxInt32 {
		return nil, nil, fmt.Errorf("%w: the sets have more than 2^31 ids between them", ErrTooLarge)
	}
	for i, s := range all {
		if translators[i] != nil {
			if adopted[s], err = translators[i].adopt(ctx, mem, s, common); err != nil {
				return nil, nil, err
			}
		}
	}
	return common, adopted, nil
}

// uniteRanges returns a domain of all the ids that the sets' dictionaries have by now. The one with the most ids to
// read comes first, since its sets stay as they are.
func uniteRanges(all []*storedSets) (*idDomain, error) {
	d, weights := &idDomain{}, map[idSource]int64{}
	for _, s := range all {
		var weight int64
		for _, cell := range s.cells.items {
			weight += s.Counts.at(int(cell))
		}
		for _, r := range s.domain.ranges {
			if r.owner != nil || len(d.ranges) > 0 && !r.typ.meets(d.typ) {
				return nil, fmt.Errorf("%w: the ids cannot be compared", ErrInexact)
			}
			if _, ok := weights[r.idSource]; !ok {
				size, err := r.currentSize()
				if err != nil {
					return nil, err
				}
				d.ranges, d.typ = append(d.ranges, idRange{r.idSource, size}), max(d.typ, r.typ)
			}
			weights[r.idSource] += weight
		}
	}
	slices.SortStableFunc(d.ranges, func(a, b idRange) int { return cmp.Compare(weights[b.idSource], weights[a.idSource]) })
	return d, nil
}

// meets reports whether ids of two types can be compared.
func (t Type) meets(u Type) bool { return t == u || t.isInteger() && u.isInteger() }

// column returns the values of some ids, -1 being NULL's.
func (d *idDomain) column(ctx context.Context, mem *arena, ids []int32, as Type) (Column, error) {
	if len(d.ranges) > 0 && (!d.typ.equalByBytes() || !as.meets(d.typ)) {
		return Column{}, fmt.Errorf("%w: the ids do not give back their values", ErrInexact)
	}
	encoded := make([][]byte, (len(ids)+shardSize-1)/shardSize)
	err := parallel(ctx, workers(), len(encoded), func(_, shard int) error {
		own := ids[shard*shardSize : min(len(ids), (shard+1)*shardSize)]
		values, err := d.values(own)
		if err != nil {
			return err
		}
		var scratch [8]byte
		out := alloc[byte](mem, 4*len(own)+max(len(values.data), as.size()*len(own)))[:0]
		for i, id := range own {
			v := convert(&scratch, values.at(i), as)
			if v == nil && id >= 0 {
				return fmt.Errorf("%w: an id is out of its type's range", ErrInexact)
			}
			out = appendValue(out, v)
		}
		encoded[shard] = out
		return nil
	})
	return Column{len: len(ids), encode: func(dst []byte) []byte {
		size := 0
		for _, part := range encoded {
			size += len(part)
		}
		dst = slices.Grow(dst, size)
		for _, part := range encoded {
			dst = append(dst, part...)
		}
		return dst
	}}, err
}

// values returns copies of the values of some ids, each of its own range's type.
func (d *idDomain) values(ids []int32) (fieldValues, error) {
	found := fieldValues{make([]byte, 0, 8*len(ids)), make([]span, len(ids))}
	for i, id := range ids {
		if extra := int(id) - d.start(len(d.ranges)); id < 0 {
			found.spans[i].size = -1
		} else if extra >= 0 {
			found.set(i, d.extra.value(extra))
		}
	}
	for i, r := range d.ranges {
		if err := r.copyValues(&found, ids, d.start(i)); err != nil {
			return fieldValues{}, err
		}
	}
	return found, nil
}

func (f *fieldValues) set(i int, v []byte) {
	if len(f.data)+len(v) > math.MaxInt32 {
		panic(exhausted{ErrTooLarge})
	}
	f.spans[i], f.data = span{int32(len(f.data)), int32(len(v))}, append(f.data, v...)
}

// convert returns an integer at the width of another type, or nil if it does not fit. Other values stay as they are.
func convert(scratch *[8]byte, v []byte, as Type) []byte {
	if v == nil || !as.isInteger() || len(v) == as.size() {
		return v
	}
	n := readInteger(v)
	binary.BigEndian.PutUint64(scratch[:], uint64(n))
	if v = scratch[8-as.size():]; readInteger(v) != n {
		return nil
	}
	return v
}

// storeLists encodes sets whose ids are in ascending order, as bare lists.
func storeLists(mem *arena, sets lists, domain *idDomain) *storedSets {
	const idBytes = 4
	data := alloc[byte](mem, idBytes*len(sets.items)+setPadding)
	for i, id := range sets.items {
		binary.LittleEndian.PutUint32(data[idBytes*i:], uint32(id))
	}
	n := sets.len()
	counts, starts, own := alloc[int32](mem, n), alloc[int64](mem, n+1), lists{alloc[int](mem, n+1), sequence(mem, n)}
	defer free(mem, counts)
	defer free(mem, starts)
	for i := range n {
		counts[i], starts[i+1], own.starts[i+1] = int32(len(sets.at(i))), idBytes*int64(sets.starts[i+1]), i+1
	}
	sets.free(mem)
	ids := &cellIDs{Counts: packColumn(mem, counts), Sets: &idSets{Starts: packColumn(mem, starts), Data: blob{bytes: data}}}
	return &storedSets{setReader{ids, idBytes, math.MaxUint32}, domain, own, true}
}
