package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/rewrite"
)

// finish scans the cubes. Unless the proxy can write the rows itself, it binds the request's portal to the finishing statement.
// An error in executing that portal is one that the client's own statement would have met.
func (a *attempt) finish(ctx context.Context) error {
	if r := a.rendering(); r != nil {
		if err := a.render(ctx, r); err != nil || a.table != nil {
			return err
		}
	}
	l, form := a.link, a.analysis.Form
	st, bind, err := a.bindStep(ctx, a.plan.Finish, nil)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	a.scanning = nil
	if !a.finishReadsTables() {
		if err := a.confirm(); err != nil {
			return err
		}
	}
	if form == rewrite.Copy {
		if st, bind, err = a.inline(st, bind); err != nil {
			return err
		}
	}
	if form == rewrite.Cursor {
		query, refusal := a.written.Query()
		if refusal != nil {
			return refused{refusal}
		}
		a.origins = l.describe('S', l.prepare(a.scoped(query)))
	}
	verified := l.isPrepared(st)
	bind.PreparedStatement = l.prepare(st)
	if !verified {
		if err := a.describeAs(bind.PreparedStatement); err != nil {
			delete(l.cache.names, st)
			return err
		}
	}
	bind.DestinationPortal, bind.ResultFormatCodes = a.bind.DestinationPortal, a.bind.ResultFormatCodes
	if l.bind(&bind); a.finishReadsTables() { // a query takes its snapshot as it is bound
		if err := a.confirm(); err != nil {
			return err
		}
	}
	switch a.release(); {
	case a.mode == execute && a.bound:
		l.x.Send(&pgproto3.Execute{Portal: bind.DestinationPortal})
		l.sync()
	case a.mode == execute:
		l.execute(bind.DestinationPortal)
	}
	return l.wait()
}

// describeAs fails unless a prepared statement has the columns of the client's own.
func (a *attempt) describeAs(name string) error {
	description := a.link.describe('S', name)
	if err := a.link.wait(); err != nil {
		return err
	}
	if !slices.EqualFunc(description.fields, a.findings.description.fields, sameColumn) {
		return refused{rewrite.Refuse(differentColumns, "the rewritten statement would not have the same columns")}
	}
	return nil
}

func sameColumn(a, b pgproto3.FieldDescription) bool {
	return string(a.Name) == string(b.Name) && a.DataTypeOID == b.DataTypeOID && a.TypeModifier == b.TypeModifier
}

// inline passes a COPY's arrays through settings, since COPY takes no parameters.
func (a *attempt) inline(st statement, bind pgproto3.Bind) (statement, pgproto3.Bind, error) {
	if !a.castsToTextExactly() {
		return st, bind, refused{rewrite.Refuse(unusualSettings, "COPY is served only with DateStyle ISO")}
	}
	a.link.run(statement{sql: rewrite.InlineSQL(len(bind.Parameters)), types: st.types}, bind)
	return statement{sql: st.sql}, pgproto3.Bind{}, nil
}
