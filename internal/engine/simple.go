package engine

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// resultPortal holds the rows that answer a simple query.
const resultPortal = "cuboid result"

// A script answers a Query message.
type script struct {
	*message
	link *link
	out  relay
	// next is the first piece that has yet to run.
	next int
	// wrapped is set while a block of the engine's own stands for the message's implicit transaction.
	wrapped bool
}

// Query answers a simple query.
func (m *message) Query(ctx context.Context, x *proxy.Exchange) (bool, error) {
	sc := &script{message: m, link: m.link(x), out: relay{x: x}}
	handled, err := sc.run(ctx)
	pgErr, failed := errors.AsType[*pgconn.PgError](err)
	if err != nil && !failed {
		return true, err
	}
	if sc.link.synced {
		if err := sc.link.settle(); err != nil {
			return true, err
		}
	}
	if sc.wrapped {
		if err := sc.unwrap(pgErr); err != nil {
			return true, err
		}
	}
	sc.out.release()
	return handled || failed, err
}

func (sc *script) run(ctx context.Context) (handled bool, err error) {
	if len(sc.pieces) == 1 {
		return sc.answer(ctx, 0)
	}
	own := slices.IndexFunc(sc.pieces, func(p rewrite.Piece) bool { return p.Kind == rewrite.Own })
	if !slices.ContainsFunc(sc.pieces, func(p rewrite.Piece) bool { return p.Kind != rewrite.Own }) {
		for i := 0; i < len(sc.pieces) && err == nil && !sc.out.failed; i++ {
			_, err = sc.answer(ctx, i)
		}
		return true, err
	}
	if err := sc.checkCommands(); err != nil {
		return true, err
	}
	if refusal := sc.splittable(); refusal != nil && own >= 0 {
		return true, catalog.Problem("0A000", "Send Cuboid's commands in a message of their own.", "%s", refusal.Detail)
	} else if refusal != nil {
		for _, p := range sc.pieces {
			if sc.wants(p) {
				sc.record(p, outcome{refusal: refusal})
			}
		}
		return false, nil
	}
	return true, sc.split(ctx)
}

// reparses matches statements after which the rest of a message would be read differently.
var reparses = regexp.MustCompile(`(?i)standard_conforming_strings|client_encoding|set\s+names|transform_null_equals`)

// splittable says why the message must go upstream whole, or is nil.
func (sc *script) splittable() *rewrite.Refusal {
	if state := sc.link.x.State(); state != proxy.Idle && state != proxy.InBlock {
		return midTransaction
	}
	if !sc.readsUTF8() || reparses.MatchString(sc.text) {
		return unusualText
	}
	if !rewrite.Validate(sc.text, sc.pieces) {
		return rewrite.Refuse(rewrite.UnsupportedSQL, "the message cannot be run one statement at a time")
	}
	return nil
}

// split runs a message of several statements a stretch at a time. Those outside a
// block share one transaction, so the engine opens a block around them. It cannot
// where the client's own BEGIN or COMMIT is still to come.
func (sc *script) split(ctx context.Context) error {
	open, lastControl := sc.link.x.State() != proxy.Idle, -1
	for i, p := range sc.pieces {
		if p.Kind == rewrite.Control {
			lastControl = i
		}
	}
	for i, p := range sc.pieces {
		if p.Kind == rewrite.Control {
			open = p.Opens(open)
		}
		switch {
		case !sc.wants(p):
			sc.noteRelayed(sc.pieces[i : i+1])
			continue
		case !open && i < lastControl:
			sc.record(p, outcome{refusal: midTransaction})
			continue
		}
		if err := sc.forward(ctx, i, !open); err != nil || sc.out.failed {
			return err
		}
		open = true
		if answered, err := sc.answer(ctx, i); err != nil || sc.out.failed {
			return err
		} else if answered {
			sc.next = i + 1
		}
	}
	return sc.forward(ctx, len(sc.pieces), false)
}

// forward sends the pieces before end upstream as they are, and then opens the engine's block if asked.
func (sc *script) forward(ctx context.Context, end int, wrap bool) error {
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	pieces := sc.pieces[sc.next:end]
	text, edits := "", editing{shown: len(pieces)}
	if len(pieces) > 0 {
		first, last := pieces[0], pieces[len(pieces)-1]
		text, edits.shift = sc.text[first.Offset:last.Offset+len(last.SQL)], sc.shift(first)
		if first.Kind == rewrite.Fetch {
			edits.origins = sc.cursors[first.Subject()]
		}
	}
	if wrap { // BEGIN takes over what the statements before it have done
		text, sc.wrapped = text+"\n;BEGIN", true
	}
	if sc.next = end; text == "" {
		return nil
	}
	started := time.Now()
	sc.link.x.Send(&pgproto3.Query{String: text})
	err := sc.out.relay(edits)
	if err == nil && !sc.out.failed {
		sc.tally(pieces, time.Since(started))
	}
	return err
}

// shift returns what to add to a position in a piece to get one in the message.
func (m *message) shift(p rewrite.Piece) int32 {
	return int32(utf8.RuneCountInString(m.text[:p.Offset])) //nolint:gosec // messages are bounded
}

// unwrap ends the engine's block as the implicit transaction would have ended.
func (sc *script) unwrap(failure *pgconn.PgError) error {
	end := "COMMIT"
	if failure != nil || sc.out.failed {
		if err := sc.link.settle(); err != nil || sc.link.x.State() == proxy.Idle {
			return err
		}
		end = "ROLLBACK"
	}
	sc.link.x.Send(&pgproto3.Query{String: end})
	return sc.out.relay(editing{})
}

// answer runs piece i in the engine's own way. If it returns false, the piece has yet to go upstream.
func (sc *script) answer(ctx context.Context, i int) (bool, error) {
	p, x := sc.reclassify(ctx, sc.pieces[i]), sc.out.x
	sc.forgetCursor(x, p)
	switch p.Kind {
	case rewrite.Own:
		return true, sc.runCommand(ctx, p)
	case rewrite.Fetch:
		return true, sc.forward(ctx, i+1, false)
	case rewrite.Declare, rewrite.Other:
		sc.noteRelayed(sc.pieces[i : i+1])
		return false, nil
	default:
	}
	r := sc.request(p)
	r.bind.DestinationPortal, r.readAs = resultPortal, sc.readings()
	r.executesNext, r.alone, r.mode = true, len(sc.pieces) == 1, execute
	a, result, err := sc.serve(ctx, sc.link, r)
	if a == nil {
		sc.record(p, result)
		return false, err
	}
	sc.noteCursor(x, p, a)
	for _, notice := range a.findings.description.notices {
		x.Reply(&notice)
	}
	sc.out.describe(a.findings.description.fields, nil)
	err = sc.out.result(ctx, a)
	sc.record(p, result.done())
	return true, err
}
