package cubestore

import (
	"context"
	"slices"
	"sync"
)

// A viewDimension has the values of all members, hidden ones included.
type viewDimension struct {
	values *valueList // of the slices
	fresh  *valueList // that only the delta has, whose codes follow; nil if there are none
	codes  [][]int32  // by member, then by its own code; nil where those are the view's
	index  func() *idTable
}

func (v *View) uniteValues(dim int) viewDimension {
	d := viewDimension{codes: make([][]int32, len(v.members))}
	d.index = sync.OnceValue(func() *idTable { return d.values.index() })
	if len(v.members) == 1 {
		d.values = &v.members[0].dir.Dimensions[dim].Values
		return d
	}
	all := newCoder(nil)
	for i, m := range v.members {
		list := &m.dir.Dimensions[dim].Values
		d.codes[i] = make([]int32, list.Len)
		for code := range list.Len {
			d.codes[i][code] = all.codeOf(list.value(code))
		}
	}
	d.values = new(packValues(nil, all.len(), all.value))
	return d
}

// index returns a table from the values, as they go on the wire, to their codes.
func (l *valueList) index() *idTable {
	size := func(code int) int { return len(l.wire(code)) }
	return new(newIDTable(nil, l.Len, size, func([]byte) []byte { return l.Data.bytes }))
}

// with returns the dimension with one more member, whose values are in a list.
func (d viewDimension) with(list *valueList) viewDimension {
	codes := make([]int32, list.Len)
	_ = lookUp(context.Background(), []*idTable{d.index()}, codes, list.wire) // only its context could fail it
	var fresh []int
	for own, code := range codes {
		if code < 0 {
			codes[own], fresh = int32(d.values.Len+len(fresh)), append(fresh, own)
		}
	}
	if d.codes = append(slices.Clip(d.codes), codes); fresh != nil {
		d.fresh = new(packValues(nil, len(fresh), func(i int) []byte { return list.value(fresh[i]) }))
	}
	return d
}

func (d viewDimension) len() int {
	if d.fresh == nil {
		return d.values.Len
	}
	return d.values.Len + d.fresh.Len
}

// adopt turns a member's codes into the view's.
func (d viewDimension) adopt(member int, codes []int32) {
	if d.codes[member] != nil {
		translate(codes, d.codes[member])
	}
}

// column returns the values of some codes, -1 being one for NULL.
func (d viewDimension) column(codes []int32) Column {
	if d.fresh == nil {
		return d.values.column(codes)
	}
	return Column{len: len(codes), encode: func(dst []byte) []byte {
		for _, code := range codes {
			if int(code) < d.values.Len {
				dst = d.values.appendCode(dst, code)
			} else {
				dst = d.fresh.appendCode(dst, code-int32(d.values.Len))
			}
		}
		return dst
	}}
}
