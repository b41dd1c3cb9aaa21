package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
)

// A relay passes upstream's replies to a client that sent a simple query, or a whole batch.
type relay struct {
	x *proxy.Exchange
	// held is the latest command tag. Postgres reports a message's last statement only once it has committed.
	held   []byte
	failed bool
}

// An editing says how the replies up to a ReadyForQuery differ from what the client should get.
type editing struct {
	shown   int   // statements that are the client's; the tags of later ones are dropped
	shift   int32 // of error positions
	tag     string
	origins []pgproto3.FieldDescription
}

func (r *relay) release() {
	if r.held != nil {
		r.x.Reply(&pgproto3.CommandComplete{CommandTag: r.held})
		r.held = nil
	}
}

func (r *relay) complete(tag []byte) {
	r.release()
	r.held = tag
}

// describe sends the description of a result that has one, in the formats of a Bind.
func (r *relay) describe(fields []pgproto3.FieldDescription, formats []int16) {
	if fields == nil {
		return
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Format = formatOf(formats, i)
	}
	r.release()
	r.x.Reply(&pgproto3.RowDescription{Fields: fields})
}

// result sends the rows and the tag of an attempt in mode execute.
func (r *relay) result(ctx context.Context, a *attempt) error {
	if a.table != nil {
		return r.write(ctx, a.table)
	}
	return r.portal(a.link, "")
}

// portal relays the replies to the Execute and the Sync that a link has sent.
func (r *relay) portal(l *link, tag string) error {
	l.synced = false
	return r.relay(editing{shown: 1, tag: tag})
}

// relay runs up to the next ReadyForQuery, which it keeps back.
func (r *relay) relay(e editing) error {
	for {
		kind, err := r.x.Next()
		switch {
		case err != nil || kind == 'Z':
			return err
		case kind == '3': // CloseComplete, for the engine's own portal
		case kind == 'C' || kind == 'E' || kind == 'T':
			err = r.edit(kind, &e)
		default:
			if e.shown > 0 {
				r.release()
			}
			err = r.x.Forward()
		}
		if err != nil {
			return err
		}
	}
}

func (r *relay) edit(kind byte, e *editing) error {
	body, err := r.x.Body()
	if err != nil {
		return err
	}
	switch kind {
	case 'C':
		if e.shown--; e.shown >= 0 && e.tag != "" {
			r.complete([]byte(e.tag))
		} else if e.shown >= 0 {
			r.complete(bytes.Clone(bytes.TrimSuffix(body, []byte{0})))
		}
	case 'T':
		var description pgproto3.RowDescription
		err = description.Decode(body)
		proxy.CopyOrigins(&description, e.origins)
		r.release()
		r.x.Reply(&description)
	default:
		var failure pgproto3.ErrorResponse
		if err = failure.Decode(body); failure.Position > 0 {
			failure.Position += e.shift
		}
		if r.failed = true; e.shown <= 0 { // the commit failed
			r.held = nil
		}
		r.release()
		r.x.Reply(&failure)
	}
	return err
}
