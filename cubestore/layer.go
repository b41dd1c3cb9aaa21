package cubestore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
)

// A mark names one state of one dictionary. The zero mark is the empty state, which all of them have had.
type mark struct {
	Appends int    `json:"appends"`
	Stamp   uint64 `json:"stamp"` // drawn at random by the last of them
}

// A layer is one file of a dictionary. It holds the ids of some consecutive appends.
type layer struct {
	After  mark      `json:"after"`
	Stamps blob      `json:"stamps"` // 8 bytes for each append
	Tables []idTable `json:"tables"`

	file mappedFile
}

func (l *layer) magic() string { return layerMagic }

func (l *layer) blobs() []*blob {
	all := []*blob{&l.Stamps}
	for i := range l.Tables {
		all = append(all, &l.Tables[i].Starts.Data, &l.Tables[i].Data, &l.Tables[i].Slots)
	}
	return all
}

func (l *layer) validate() error {
	if l.appends() == 0 || slices.ContainsFunc(l.Tables, func(t idTable) bool { return !t.valid() }) {
		return errors.New("the layer is malformed")
	}
	l.Stamps.bytes = slices.Clone(l.Stamps.bytes) // so that reading a mark cannot fault
	return nil
}

func (l *layer) appends() int { return len(l.Stamps.bytes) / 8 }

// mark returns the dictionary's state after n of the layer's appends, at least one.
func (l *layer) mark(n int) mark {
	return mark{l.After.Appends + n, binary.LittleEndian.Uint64(l.Stamps.bytes[8*(n-1):])}
}

func (l *layer) ids() (n int) {
	for _, t := range l.Tables {
		n += t.Len
	}
	return n
}

// layers are consecutive, the oldest first.
type layers []*layer

func (ls layers) mark() mark {
	if len(ls) == 0 {
		return mark{}
	}
	last := ls[len(ls)-1]
	return last.mark(last.appends())
}

func (ls layers) tables(field int) (tables []*idTable) {
	for _, l := range ls {
		if at := slices.IndexFunc(l.Tables, func(t idTable) bool { return t.Field == field }); at >= 0 {
			tables = append(tables, &l.Tables[at])
		}
	}
	return tables
}

// size returns how many ids a field has.
func (ls layers) size(field int) (n int) {
	for _, t := range ls.tables(field) {
		n += t.Len
	}
	return n
}

// An addition is the values of a field that an append gives ids to.
type addition struct {
	field  int
	values *coder
	codes  []int32 // in the order of their ids
	first  int     // id
}

// combine returns one layer with all that ls hold and then one more append. after is the state before them all.
func (ls layers) combine(ctx context.Context, mem *arena, after mark, stamp uint64, additions []addition) (*layer, error) {
	combined := &layer{After: after}
	additions = slices.DeleteFunc(slices.Clone(additions), func(a addition) bool { return len(a.codes) == 0 })
	for _, l := range ls {
		if err := l.file.verify(); err != nil {
			return nil, err
		}
		combined.Stamps.bytes = append(combined.Stamps.bytes, l.Stamps.bytes...)
		for _, t := range l.Tables {
			if !slices.ContainsFunc(additions, func(a addition) bool { return a.field == t.Field }) {
				additions = append(additions, addition{field: t.Field})
			}
		}
	}
	combined.Stamps.bytes = binary.LittleEndian.AppendUint64(combined.Stamps.bytes, stamp)
	combined.Tables = make([]idTable, len(additions))
	return combined, parallel(ctx, workers(), len(additions), func(_, i int) error {
		combined.Tables[i] = additions[i].table(mem, ls.tables(additions[i].field))
		return nil
	})
}

// table returns a table of the addition and of all that the older ones hold.
func (a addition) table(mem *arena, older []*idTable) idTable {
	first, n := a.first, 0
	for _, old := range slices.Backward(older) {
		first, n = old.First, n+old.Len
	}
	size := func(i int) int {
		for _, old := range older {
			if i < old.Len {
				return len(old.value(i))
			}
			i -= old.Len
		}
		return a.values.size(int(a.codes[i]))
	}
	t := newIDTable(mem, n+len(a.codes), size, func(data []byte) []byte {
		for _, old := range older {
			data = append(data, old.Data.bytes...)
		}
		return a.values.appendValues(data, a.codes)
	})
	t.Field, t.First = a.field, first
	return t
}
