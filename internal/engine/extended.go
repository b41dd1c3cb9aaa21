package engine

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

func (s *session) link(x *proxy.Exchange) *link { return &link{x: x, cache: &s.statements} }

// request returns the request for a piece of kind Aggregate or Execute.
func (m *message) request(p rewrite.Piece) request {
	r := request{text: p.SQL, readAs: m.readAs}
	if p.Kind == rewrite.Aggregate {
		r.query = p.SQL
	}
	return r
}

// StandIn gives upstream, in place of one of Cuboid's commands, a statement with the same columns.
func (m *message) StandIn() (string, bool) {
	if len(m.pieces) != 1 || m.pieces[0].Kind != rewrite.Own {
		return "", false
	}
	return standIn(m.pieces[0].SQL), true
}

// Bind puts the engine's own statement behind the client's portal. Describing, executing, suspending and closing the
// portal are then Postgres's work. A query that comes in a whole batch is answered at once, which saves round trips.
func (m *message) Bind(ctx context.Context, x *proxy.Exchange, bind *pgproto3.Bind) (*proxy.Portal, error) {
	l, p := m.link(x), m.reclassify(ctx, m.pieces[0])
	if p.Kind == rewrite.Own {
		return m.bindCommand(ctx, l, bind)
	}
	if p.Kind == rewrite.Fetch {
		l.bind(bind)
		return &proxy.Portal{Origins: m.cursors[p.Subject()]}, l.wait()
	}
	m.forgetCursor(x, p)
	if p.Kind == rewrite.Declare || p.Kind == rewrite.Other || p.Kind == rewrite.Execute && len(bind.Parameters) > 0 {
		m.noteRelayed(m.pieces)
		return nil, nil //nolint:nilnil // the proxy's way to say "forward it"
	}
	r := m.request(p)
	r.bind, r.bound, r.parsedEarlier = *bind, true, m.cycle != m.client.Cycle()
	r.parsed = m.text
	batch := x.Ahead()
	r.executesNext, r.alone = batch.Executes, batch.Syncs
	if batch.Whole() && p.Kind == rewrite.Aggregate {
		r.mode = execute
	}
	a, result, err := m.serve(ctx, l, r)
	if a == nil {
		m.record(p, result)
		return nil, err
	}
	m.noteCursor(x, p, a)
	portal := &proxy.Portal{
		Origins:  a.findings.description.fields,
		ReadOnly: a.analysis.Form == rewrite.Select && !a.readsLiveData(),
		Answered: a.mode == execute,
	}
	if portal.Answered {
		out := relay{x: x}
		if x.Reply(&pgproto3.BindComplete{}); batch.Describes {
			out.describe(a.findings.description.fields, bind.ResultFormatCodes)
		}
		err = out.result(ctx, a)
		out.release()
	}
	m.record(p, result.done())
	return portal, err
}

// noteCursor arranges for the rows of a served cursor to be described as the query's own would be.
func (s *session) noteCursor(x *proxy.Exchange, p rewrite.Piece, a *attempt) {
	if a.origins != nil {
		remember(&s.cursors, p.Subject(), a.origins.fields)
		x.Label(p.Subject(), &proxy.Portal{Origins: a.origins.fields})
	}
}

// forgetCursor is for a DECLARE that reuses a name.
func (s *session) forgetCursor(x *proxy.Exchange, p rewrite.Piece) {
	if name := p.Subject(); p.Kind != rewrite.Execute && p.Kind != rewrite.Fetch && s.cursors[name] != nil {
		delete(s.cursors, name)
		x.Label(name, nil)
	}
}
