package cubestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Merge writes one part with the rows that the slices show, as if they had all been given to a [Builder] with the
// first one's schema. The parts must be of o.Dictionary, and stay open until it returns.
func Merge(ctx context.Context, all []Slice, path string, o Options, f FinishOptions) error {
	if len(all) == 0 {
		return errors.New("cubestore: nothing to merge")
	}
	if all[0].Part.dictionary != o.Dictionary {
		return errOtherDictionary
	}
	s := all[0].Part.dir.Schema
	members, err := newMembers(s, all)
	if err != nil {
		return err
	}
	if len(members) > 1 && !s.Splittable() {
		return fmt.Errorf("%w: the cube cannot be split between parts", ErrInexact)
	}
	mem := spillingArena(o.Memory, o.Dictionary.dir)
	defer mem.release()
	return guard(func() error {
		l := newLoader(forMerge, s, s.allFields(), o.Dictionary, mem)
		for _, m := range members {
			if err := l.absorb(ctx, m); err != nil {
				return err
			}
		}
		return l.finish(ctx, path, f, defaultBudget)
	})
}

// An absorber feeds a loader with the base cells of a part, a batch at a time.
type absorber struct {
	*intake
	dir      *directory
	base     *cuboid
	recoders map[*valueList]recoder
	lanes    [][]int64 // of the current batch
}

func (l *loader) absorb(ctx context.Context, m member) error {
	if err := m.file.verify(); err != nil {
		return err
	}
	a := &absorber{intake: l.newIntake(), dir: m.dir, base: m.dir.base(), recoders: map[*valueList]recoder{}}
	for dim := range a.dir.Dimensions {
		list := &a.dir.Dimensions[dim].Values
		a.recoders[list] = l.fields[dim].values.recoder(list)
	}
	for i, spec := range l.schema.Measures {
		if list := &a.dir.Measures[i].Values; list.Len > 0 {
			a.recoders[list] = l.fields[spec.Field].values.recoder(list)
		}
	}
	for range a.dir.Lanes {
		a.lanes = append(a.lanes, make([]int64, batchRows))
	}
	visible, err := m.visibleCells(ctx, l.mem, a.base)
	if err != nil {
		return err
	}
	defer free(l.mem, visible)
	before := l.rows
	for batch := range slices.Chunk(visible, batchRows) {
		if err := a.add(ctx, batch); err != nil {
			return err
		}
	}
	l.bytes += int64(float64(a.dir.InputBytes) * float64(l.rows-before) / float64(a.dir.Rows))
	return nil
}

func (a *absorber) add(ctx context.Context, from []int32) error {
	for dim := range a.dir.Dimensions {
		codes := a.codes[dim][:len(from)]
		gather(codes, &a.base.Codes[dim], from)
		a.recoders[&a.dir.Dimensions[dim].Values].recode(codes)
	}
	a.findCells(len(from))
	cells := a.cellOf
	for i := range a.lanes {
		a.lanes[i] = a.lanes[i][:len(from)]
		gather(a.lanes[i], &a.base.Lanes[i], from)
	}
	for i, rows := range a.lanes[rowsLane] {
		a.counts.add(cells[i], rows)
		a.rows += rows
	}
	return parallel(ctx, workers(), len(a.fields), func(_, field int) error {
		a.addField(field, cells, from)
		return nil
	})
}

func (a *absorber) addField(field int, cells, from []int32) {
	f, nullsCounted := &a.fields[field], false
	for i, spec := range a.schema.Measures {
		if spec.Field != field || slices.Index(a.schema.Measures, spec) < i {
			continue
		}
		m := &a.dir.Measures[i]
		t := m.totals(pick(nil, a.lanes, m.allLanes()))
		for i := 0; i < len(cells) && !nullsCounted; i++ {
			f.nulls.add(cells[i], t.nulls[i])
		}
		nullsCounted = true
		if spec.Op == Distinct {
			f.mergedIDs.addSets(cells, a.dir.setReader(a.base, m.Space), from)
			continue
		}
		if acc := f.accumulator(spec.Op); acc != nil {
			acc.absorb(cells, t)
		} else if m.Values.Len > 0 {
			winners := t.winners(nil)
			translate(winners.keys, cells)
			a.recoders[&m.Values].recode(winners.items)
			f.pairs.add(winners.keys, winners.items, a.limit, f.values.len())
		}
	}
}
