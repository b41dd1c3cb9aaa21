package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/internal/render"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A draft is a result that the proxy will write itself, once its scan has run.
type draft struct {
	*rewrite.Rendering
	scan   *scan
	labels map[*rewrite.LabelExpr]*registry.Labels
}

// rendering returns the plan's, if the request can do without a finishing statement.
func (a *attempt) rendering() *rewrite.Rendering {
	if a.mode != execute || a.plan.Rendering == nil || a.analysis.unlabelled.Load() || a.bound && a.bind.DestinationPortal != "" ||
		a.stability(&a.analysis.Uses) > catalog.BySession || a.hasUserCode(a.analysis.Uses.Names, a.implicitCasts()) {
		return nil
	}
	r, fields, formats := a.plan.Rendering(), a.findings.description.fields, a.bind.ResultFormatCodes
	if r == nil || len(r.Outputs) != len(fields) || len(formats) > 1 && len(formats) != len(fields) ||
		slices.ContainsFunc(formats, func(f int16) bool { return f != pgproto3.TextFormat && f != pgproto3.BinaryFormat }) {
		return nil
	}
	for i, o := range r.Outputs {
		if o.Label == nil && o.Shown() != fields[i].DataTypeOID {
			return nil
		}
	}
	return r
}

// render scans the plan's block and leaves its rows in the attempt, unless a finishing statement would be quicker.
func (a *attempt) render(ctx context.Context, r *rewrite.Rendering) error {
	if r.Algebra != nil {
		return a.list(ctx, r)
	}
	s, err := a.newScan(ctx, r.Block)
	if err != nil {
		return err
	}
	d, work := &draft{Rendering: r, scan: s}, s.run
	if ready, err := a.label(ctx, d, 0); err != nil {
		return err
	} else if !ready {
		if err := s.run(ctx); err != nil {
			return err
		}
		if ready, err = a.label(ctx, d, rowsOf(s.sets)); !ready || err != nil {
			return err
		}
		work = nil
	}
	if err := a.conclude(ctx, work); err != nil {
		return err
	}
	a.table = a.tabulate(d)
	a.noteRendered()
	return nil
}

// conclude ends the attempt's work upstream, and does other work, if any, while Postgres answers.
func (a *attempt) conclude(ctx context.Context, work func(context.Context) error) error {
	l := a.link
	if err := a.confirm(); err != nil {
		return err
	}
	if a.inBlock && a.bound { // the client's portal outlives its rows
		st, bind, err := a.bindEmpty(a.plan.Finish)
		if err != nil {
			return err
		}
		bind.PreparedStatement, bind.ResultFormatCodes = l.prepare(st), a.bind.ResultFormatCodes
		l.bind(&bind)
	}
	if a.release(); !a.bound {
		l.dropUnnamed()
	}
	if l.sync(); work != nil {
		var err error
		if l.x.Meanwhile(func() { err = work(ctx) }); err != nil {
			return err
		}
	}
	if err := l.wait(); err != nil {
		return err
	}
	return cmp.Or(l.settle(), ctx.Err())
}

// bindEmpty is bindStep with no rows in any array.
func (a *attempt) bindEmpty(step *rewrite.Step) (statement, pgproto3.Bind, error) {
	st, bind, err := a.bindArrays(step, func(p rewrite.Param) ([]byte, error) { return pgarray.Header(p.Type.Carrier().OID, 0), nil })
	if st.scope != "" { // or it would pass for one whose columns were checked, and be planned for no rows
		st.scope += " empty"
	}
	return st, bind, err
}

// newTable returns one that has no rows yet.
func newTable(r *rewrite.Rendering) *render.Table {
	t := &render.Table{Offset: r.Offset, Limit: r.Limit}
	for _, o := range r.Order {
		t.Order = append(t.Order, render.Direction{Descending: o.Descending, NullsFirst: o.NullsFirst})
	}
	return t
}

// tabulate puts the rows of a draft's scan together with its labels.
func (a *attempt) tabulate(d *draft) *render.Table {
	t := newTable(d.Rendering)
	for set, r := range d.scan.sets {
		if r.Len == 0 {
			continue
		}
		batch := render.Batch{Len: r.Len, Columns: make([]render.Column, len(d.Outputs)), Order: make([]render.Column, len(d.Order))}
		for i, o := range d.Outputs {
			batch.Columns[i] = d.column(set, o, formatOf(a.bind.ResultFormatCodes, i))
		}
		for i, o := range d.Order {
			batch.Order[i] = d.column(set, o.Output, pgproto3.BinaryFormat)
		}
		t.Batches = append(t.Batches, batch)
	}
	return t
}

func (d *draft) column(set int, o rewrite.Output, format int16) render.Column {
	r := d.scan.sets[set]
	if o.Label != nil {
		var groups []int32
		if key := slices.Index(d.Block.Sets[set], o.Label.Key); key >= 0 {
			groups = r.Group(key)
		}
		return render.Labels(d.labels[o.Label].Cells[o.Label.Alike[set]], groups)
	}
	values := r.Aggregate(o.Stored)
	if counts := values.Counts(); counts != nil && !o.IsAverage {
		return render.Counts(counts, format)
	}
	if o.IsAverage {
		values = values.Over(o.Type == pgtype.NumericOID, r.Aggregate(o.Count).Counts())
	}
	return render.Figures(values.AppendTo(nil), o.Shown(), format)
}

// write sends the client a table's rows, and its tag.
func (r *relay) write(ctx context.Context, t *render.Table) error {
	r.x.Meanwhile(t.Sort)
	rows, err := t.Write(func(messages []byte) error {
		if ctx.Err() != nil {
			return interrupted(ctx)
		}
		return r.x.ReplyEncoded(messages)
	})
	if err == nil {
		r.complete(strconv.AppendInt([]byte("SELECT "), int64(rows), 10))
	}
	return err
}
