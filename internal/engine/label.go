package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

const (
	// keptLabelRows is how many values Postgres is asked to label for the sake of later runs of a statement.
	keptLabelRows = 4096
	// labelCost is what a label's step costs beside its values, in rows of a finishing statement.
	labelCost = 100
)

// errUnlabelled says that labels do not suit the statement, which a finishing statement may still serve.
var errUnlabelled = refused{rewrite.Refuse(probeFailed, "an output fails or varies on some value of a dimension")}

// A labelRequest is a label's step on its way.
type labelRequest struct{ description, answer *result }

func (a *attempt) askForLabels(st statement, bind pgproto3.Bind, format int16) labelRequest {
	st.scope = "" // it is seldom asked twice
	bind.PreparedStatement, bind.ResultFormatCodes = a.link.prepare(st), []int16{pgproto3.BinaryFormat, format}
	return labelRequest{a.link.describe('S', bind.PreparedStatement), a.link.runPrepared(bind)}
}

func (a *attempt) awaitLabels() error {
	err := a.link.wait()
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code != codeCanceled {
		return errors.Join(errUnlabelled, err)
	}
	return err
}

func (r labelRequest) typ() uint32 { return r.description.fields[1].DataTypeOID }

// cells returns the labels, each with its length in front, in the order of the values that were sent.
func (r labelRequest) cells() [][]byte {
	cells := make([][]byte, len(r.answer.rows))
	for _, row := range r.answer.rows {
		cells[pgarray.Signed(row[0])-1] = pgarray.AppendNullable(nil, row[1])
	}
	return cells
}

// A labelling is a label that Postgres has yet to write.
type labelling struct {
	*rewrite.LabelExpr
	key    registry.LabelsKey // with no SQL if the labels cannot be kept
	values *cubestore.Result  // each of the key's tuples, with its group
	sets   []int              // those that stand for the others
	labelRequest
}

// label gives a draft its labels, and reports whether it could. Postgres writes those that the view does not remember, in
// one round trip, if that pays: now, for a result of so many rows, or in later runs.
func (a *attempt) label(ctx context.Context, d *draft, rows int) (bool, error) {
	s := d.scan
	if s.regrouped != nil {
		return false, nil
	}
	d.labels = make(map[*rewrite.LabelExpr]*registry.Labels, len(d.Labels))
	var missing []*labelling
	cost, lasting := 0, a.repeated && s.view == s.view.Stored() && !a.analysis.largeLabels.Load()
	for _, l := range d.Labels {
		key := a.labelsKey(d, l)
		if d.labels[l] = s.view.Labels(key); d.labels[l] != nil {
			continue
		}
		tuples, err := s.tuples(l.Dims)
		if err != nil {
			return false, err
		}
		sets := slices.Compact(slices.Sorted(slices.Values(l.Alike)))
		missing, cost, lasting = append(missing, &labelling{LabelExpr: l, key: key, sets: sets}), cost+labelCost+len(sets)*tuples.Len(), lasting && key.SQL != ""
	}
	if cost > rows && (!lasting || cost > keptLabelRows) {
		return false, nil
	}
	if err := a.writeLabels(ctx, d, missing); err != nil {
		return false, err
	}
	for i, o := range d.Outputs {
		if o.Label != nil && d.labels[o.Label].Type != a.findings.description.fields[i].DataTypeOID {
			return false, errUnlabelled
		}
	}
	return true, nil
}

// labelsKey returns the key under which any session may reuse a label's cells. It has no SQL if none may.
func (a *attempt) labelsKey(d *draft, l *rewrite.LabelExpr) registry.LabelsKey {
	key := registry.LabelsKey{
		MappingKey: a.mappingKey(d.Block, &l.Mapping), Sets: l.Sets, Format: pgproto3.BinaryFormat,
		Encoding: a.session.client.Parameter("client_encoding"),
	}
	if l.Key >= 0 {
		key.Groups = d.scan.mappings[d.Block.Keys[l.Key]]
	}
	if i := slices.IndexFunc(d.Outputs, func(o rewrite.Output) bool { return o.Label == l }); i >= 0 {
		key.Format = formatOf(a.bind.ResultFormatCodes, i)
		if a.findings.description.fields[i].DataTypeOID >= catalog.FirstUserOID { // its output may follow settings of its own
			key.MappingKey = registry.MappingKey{}
		}
	}
	return key
}

func (a *attempt) writeLabels(ctx context.Context, d *draft, missing []*labelling) (err error) {
	if missing == nil {
		return nil
	}
	for _, l := range missing {
		if l.values, err = d.scan.valuesOf(ctx, l.LabelExpr); err != nil {
			return err
		}
		st, bind, err := a.bindStep(ctx, l.Step, func(p rewrite.Param) []byte { return l.array(d.scan, p) })
		if err != nil {
			return err
		}
		if len(l.Uses.Names) > 0 && a.holdsClock(st, bind) {
			l.key.MappingKey = registry.MappingKey{}
		}
		l.labelRequest = a.askForLabels(st, bind, l.key.Format)
	}
	if err := a.awaitLabels(); err != nil {
		return err
	}
	for _, l := range missing {
		if d.labels[l.LabelExpr], err = l.read(d.Block); err != nil {
			return err
		}
		if l.key.SQL == "" || !d.scan.view.RememberLabels(l.key, d.labels[l.LabelExpr]) && d.scan.view == d.scan.view.Stored() {
			a.analysis.largeLabels.Store(true)
		}
	}
	return nil
}

// valuesOf returns a row for each tuple of a label's key. Its last group is that of the key.
func (s *scan) valuesOf(ctx context.Context, l *rewrite.LabelExpr) (*cubestore.Result, error) {
	if l.Key < 0 {
		return nil, nil //nolint:nilnil // it has none
	}
	tuples, err := s.tuples(l.Dims)
	if err != nil {
		return nil, err
	}
	return s.view.Scan(ctx, cubestore.Query{Keys: []*cubestore.Mapping{tuples.Identity(), s.mappings[s.block.Keys[l.Key]]}, Memory: s.base.Memory})
}

// rowsIn returns how many rows the label's step has for a set, and whether they are the key's tuples.
func (l *labelling) rowsIn(b *rewrite.Block, set int) (rows int, keyed bool) {
	if slices.Contains(b.Sets[set], l.Key) {
		return l.values.Len, true
	}
	return 1, false
}

func (l *labelling) array(s *scan, p rewrite.Param) []byte {
	var body []byte
	total := 0
	for _, set := range l.sets {
		rows, keyed := l.rowsIn(s.block, set)
		switch total += rows; {
		case p.Part == rewrite.SetNumbers:
			body = append(body, bytes.Repeat(pgarray.AppendInt(nil, set+1), rows)...)
		case keyed:
			body = s.appendValues(body, p.Index, l.values.Dimension, nil)
		default:
			body = pgarray.AppendNull(body)
		}
	}
	return append(pgarray.Header(p.Type.Carrier().OID, total), body...)
}

// read gathers the step's rows by group. The tuples of one group must have one cell, as 1.0 and 1.00 would not.
func (l *labelling) read(b *rewrite.Block) (*registry.Labels, error) {
	written := l.cells()
	labels := &registry.Labels{Type: l.typ(), Cells: map[int][][]byte{}, Bytes: l.answer.size}
	for _, set := range l.sets {
		rows, keyed := l.rowsIn(b, set)
		cells := written[:rows]
		if keyed {
			cells = make([][]byte, l.key.Groups.Groups())
			for row, group := range l.values.Group(1) {
				if cells[group] != nil && !bytes.Equal(cells[group], written[row]) {
					return nil, errUnlabelled
				}
				cells[group] = written[row]
			}
		}
		labels.Cells[set], written = cells, written[rows:]
	}
	return labels, nil
}
