package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/algebra"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/render"
	"github.com/cuboid-db/cuboid/rewrite"
)

// listedFrom is the number of ids from which the proxy writes their rows itself.
const listedFrom = 1000

// list is render for an algebra with a row for each id. Postgres labels each distinct value of a column once.
func (a *attempt) list(ctx context.Context, r *rewrite.Rendering) error {
	arrays, err := a.workOut(ctx, r.Algebra)
	if err != nil || arrays[0].Len < listedFrom {
		return err
	}
	outputs, rows := slices.Clone(r.Outputs), arrays[0].Len
	for _, o := range r.Order {
		outputs = append(outputs, o.Output)
	}
	columns, labelled := make([]render.Column, len(outputs)), make([]distinctValues, len(outputs))
	for i, o := range outputs {
		if o.Label == nil {
			columns[i] = render.Figures(arrays[o.Stored].AppendTo(nil), o.Type, a.formatOfOutput(r, i))
		} else if labelled[i] = distinctOf(arrays, o.Label.Key); labelled[i].len > rows/2 {
			return nil
		}
	}
	asked := make([]labelRequest, len(outputs))
	for i, o := range outputs {
		if o.Label == nil {
			continue
		}
		st, bind, err := a.bindStep(ctx, o.Label.Step, func(p rewrite.Param) []byte {
			return append(pgarray.Header(p.Type.Carrier().OID, labelled[i].len), labelled[i].body...)
		})
		if err != nil {
			return err
		}
		asked[i] = a.askForLabels(st, bind, a.formatOfOutput(r, i))
	}
	if err := a.awaitLabels(); err != nil {
		return err
	}
	for i, o := range outputs {
		if o.Label == nil {
			continue
		}
		if i < len(r.Outputs) && asked[i].typ() != a.findings.description.fields[i].DataTypeOID {
			return errUnlabelled
		}
		columns[i] = render.Labels(asked[i].cells(), labelled[i].numbers)
	}
	if err := a.conclude(ctx, nil); err != nil {
		return err
	}
	a.table = newTable(r)
	a.table.Batches = []render.Batch{{Len: rows, Columns: columns[:len(r.Outputs)], Order: columns[len(r.Outputs):]}}
	return nil
}

// formatOfOutput is for the outputs of a rendering, and then the terms of its order.
func (a *attempt) formatOfOutput(r *rewrite.Rendering, i int) int16 {
	if i >= len(r.Outputs) {
		return pgproto3.BinaryFormat
	}
	return formatOf(a.bind.ResultFormatCodes, i)
}

// distinctValues are those of a column, as the body of an array, with the number of each row's.
type distinctValues struct {
	len     int
	body    []byte
	numbers []int32
}

// distinctOf returns those of one of some arrays. For the index -1 it returns none.
func distinctOf(arrays []algebra.Array, index int) (d distinctValues) {
	if index < 0 {
		return d
	}
	d.numbers = make([]int32, 0, arrays[index].Len)
	known, number := map[string]int32{}, int32(-1)
	var previous, cell []byte
	for value := range pgarray.Elements(arrays[index].AppendTo(nil)) {
		if number < 0 || !bytes.Equal(value, previous) || (value == nil) != (previous == nil) { // ids of one key row come together
			var ok bool
			previous, cell = value, pgarray.AppendNullable(cell[:0], value)
			if number, ok = known[string(cell)]; !ok {
				number, d.len, d.body = int32(d.len), d.len+1, append(d.body, cell...)
				known[string(cell)] = number
			}
		}
		d.numbers = append(d.numbers, number)
	}
	return d
}
