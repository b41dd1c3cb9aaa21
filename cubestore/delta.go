package cubestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

var errSealed = errors.New("cubestore: the delta is already in a view")

// Delta is a transient part, held in memory and made of rows that have only some of the schema's fields. It never
// changes the dictionary. One goroutine adds the rows and then passes it to [NewView].
type Delta struct {
	fields []int
	loader *intake
	parser copyParser
	batch  *batch
	err    error // that Add returns from now on

	seal   func() (*Part, error)
	part   *Part
	unseen map[int]*valueList // by field: the values of its last ids, which the dictionary lacks
}

// NewDelta returns a delta for rows that have the listed fields, in that order. A view of it has only those of
// the dimensions, and only the measures of those fields. Invalid arguments are reported by Add and by NewView.
func NewDelta(s Schema, fields []int, o Options) *Delta {
	d := &Delta{fields: slices.Clone(fields), parser: copyParser{fields: len(fields)}}
	d.seal = sync.OnceValues(func() (*Part, error) {
		if err := d.step(d.finish); err != nil {
			return nil, err
		}
		d.loader, d.batch, d.err = nil, nil, errSealed
		return d.part, nil
	})
	_ = d.step(func() error { // d.err keeps the failure
		if err := errors.Join(s.validate(), o.validate()); err != nil {
			return err
		}
		for i, field := range fields {
			if field < 0 || field >= len(s.Fields) || slices.Index(fields, field) < i {
				return fmt.Errorf("cubestore: the delta's field %d is missing or repeated", field)
			}
		}
		d.loader = newLoader(forDelta, s, d.fields, o.Dictionary, limitedArena(o.Memory)).newIntake()
		d.batch = newBatch(len(fields))
		return nil
	})
	return d
}

// step runs f unless an earlier one has failed.
func (d *Delta) step(f func() error) error {
	if d.err == nil {
		d.err = guard(f)
	}
	return d.err
}

// Add takes a row in the form of a binary DataRow's body, and does not keep it. It returns [ErrTooLarge] past
// [Options].Memory. That, or a malformed value, may be reported by a later call or by NewView.
func (d *Delta) Add(row []byte) error {
	if d.err != nil {
		return d.err
	}
	d.batch.data = append(d.batch.data, row...)
	if err := d.parser.wholeRow(d.batch); err != nil {
		d.err = fmt.Errorf("cubestore: invalid row: %w", err)
		return d.err
	}
	if d.parser.filled(d.batch) {
		return d.step(d.flush)
	}
	return nil
}

func (d *Delta) flush() error {
	if d.loader.rows += int64(d.batch.rows); d.loader.rows > maxRows {
		return errTooManyRows
	}
	defer d.parser.restart(d.batch)
	return d.loader.add(d.batch)
}

func (d *Delta) finish() error {
	if err := d.flush(); err != nil {
		return err
	}
	s := d.loader.newSealer()
	if err := s.sealCells(context.Background()); err != nil {
		return err
	}
	d.part, d.unseen = newPart(nil, s.dir, d.loader.dictionary), map[int]*valueList{}
	for field := range d.loader.fields {
		if f := &d.loader.fields[field]; f.deltaIDs != nil {
			d.unseen[field] = f.deltaIDs.unseen
		}
	}
	return nil
}

// deltaIDs gather a delta's ids of one field. Most of its values are in the dictionary, so it looks there first.
type deltaIDs struct {
	field      int
	typ        Type
	dictionary *Dictionary
	mem        *arena
	unknown    *coder
	found      pairs      // cells and their ids, or the complements of codes in unknown
	unseen     *valueList // once finished: those of the unknown that got ids of their own, if any

	// Scratch space.
	ids  []int32
	keys []byte
}

func (d *deltaIDs) add(cells []int32, values fieldValues) error {
	if !d.typ.equalByBytes() {
		values = d.sortKeys(values)
	}
	ids := grow(d.mem, d.ids, len(cells))[:len(cells)]
	d.ids = ids[:0]
	err := d.dictionary.read(func(known layers) error {
		return known.lookUp(context.Background(), d.field, ids, values.at)
	})
	if err != nil {
		return err
	}
	d.found.reserve(d.mem, len(cells))
	for i, id := range ids {
		if id < 0 {
			id = ^d.unknown.codeOf(values.at(i))
		}
		d.found.keys, d.found.items = append(d.found.keys, cells[i]), append(d.found.items, id)
	}
	return nil
}

func (d *deltaIDs) sortKeys(values fieldValues) fieldValues {
	data, spans := d.keys[:0], slices.Clone(values.spans)
	for i := range spans {
		if v, start := values.at(i), len(data); v != nil {
			data = appendSortKey(data, d.typ, v)
			spans[i] = span{int32(start), int32(len(data) - start)}
		}
	}
	d.keys = data
	return fieldValues{data, spans}
}

// finish returns the ids of the cells, which it puts in the given order, with repeats. Values that are still
// unknown get the ids that the dictionary would give out next, so they must not meet a part that is built later.
func (d *deltaIDs) finish(ctx context.Context, known layers, order []int32) (cellKeys, error) {
	ids, size := alloc[int32](d.mem, d.unknown.len()), known.size(d.field)
	// A build may have appended some of them by now.
	if err := known.lookUp(ctx, d.field, ids, d.unknown.value); err != nil {
		return cellKeys{}, err
	}
	var unseen []int32
	for code, id := range ids {
		if id < 0 {
			ids[code], size, unseen = int32(size), size+1, append(grow(d.mem, unseen, 1), int32(code))
		}
	}
	if unseen != nil {
		d.unseen = new(packValues(d.mem, len(unseen), func(i int) []byte { return d.unknown.value(int(unseen[i])) }))
	}
	for i, id := range d.found.items {
		if id < 0 {
			d.found.items[i] = ids[^id]
		}
	}
	return cellKeys{lists{}.regroup(d.mem, order, d.found), size}, nil
}
