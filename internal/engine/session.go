package engine

import (
	"context"
	"slices"
	"strings"
	"unsafe"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A session is one client's handler.
type session struct {
	engine *Engine
	client peer
	detach func()
	last   outcome

	statements statementCache
	borrowed   int // how many of its checks have had a use for another connection
	// prepared holds the readings under which SQL's PREPARE parsed each aggregate query.
	prepared map[string]readings
	// cursors holds the columns' origins for each cursor that a cube filled.
	cursors map[string][]pgproto3.FieldDescription

	tallying

	ordinary, quiet, overlong relayed
}

func newSession(e *Engine, client *proxy.Session) *session {
	s := &session{engine: e, client: client, detach: e.refresher.Attach(client.Database())}
	s.loginPath = client.SearchPath()
	s.ordinary, s.overlong, s.quiet = relayed{s, notAggregate}, relayed{s, tooLong}, relayed{session: s}
	return s
}

func (s *session) Close() { s.detach() }

// Inspect runs for every statement of every client, so it allocates only for one that may be served.
func (s *session) Inspect(sql []byte) proxy.Statement {
	if sql == nil {
		return &s.overlong
	}
	verdict := &s.quiet
	for piece := range rewrite.Skim(unsafe.String(unsafe.SliceData(sql), len(sql))) { //nolint:gosec // not kept
		switch {
		case s.concerns(piece):
			return s.newMessage(string(sql), piece)
		case isQuery(piece):
			verdict = &s.ordinary
		default:
			s.notePath(piece)
		}
	}
	return verdict
}

func (s *session) concerns(p rewrite.Piece) bool {
	switch p.Kind {
	case rewrite.Aggregate, rewrite.Own, rewrite.Discard, rewrite.Prepare:
		return true
	case rewrite.Execute:
		return len(s.prepared) > 0
	case rewrite.Declare, rewrite.Fetch:
		if len(s.cursors) > 0 || len(s.cursorShapes) > 0 {
			return true
		}
	default:
	}
	does, might := s.readsAggregate(p)
	return does || might
}

// isQuery tells the statements that SHOW cuboid.last_query reports from the housekeeping around them.
func isQuery(p rewrite.Piece) bool {
	return p.Kind == rewrite.Other || p.Kind == rewrite.Aggregate || p.Kind == rewrite.Execute || p.Kind == rewrite.Declare
}

// readsUTF8 reports whether the session's bytes mean what they do to the lexer and in cube files.
func (s *session) readsUTF8() bool {
	encoding := s.client.Parameter("client_encoding")
	if encoding == "SQL_ASCII" { // no conversion
		encoding = s.client.Parameter("server_encoding")
	}
	return (encoding == "UTF8" || encoding == "SQL_ASCII") && s.client.Parameter("standard_conforming_strings") == "on"
}

// readings are the reported settings by which a statement's literals are read when it is parsed.
type readings struct{ timeZone, dateStyle, intervalStyle string }

func (s *session) readings() readings {
	return readings{s.client.Parameter("TimeZone"), s.client.Parameter("DateStyle"), s.client.Parameter("IntervalStyle")}
}

// relayed is a statement that always goes upstream.
type relayed struct {
	session *session
	why     *rewrite.Refusal // nil for housekeeping
}

func (r *relayed) StandIn() (string, bool) { return "", false }

func (r *relayed) Intercept() bool {
	if r.why != nil {
		r.session.last = outcome{refusal: r.why}
	}
	return false
}

func (r *relayed) Query(context.Context, *proxy.Exchange) (bool, error) { return false, nil }

func (r *relayed) Bind(context.Context, *proxy.Exchange, *pgproto3.Bind) (*proxy.Portal, error) {
	return nil, nil //nolint:nilnil // the proxy's way to say "forward it"
}

// A message is the text of a Query or Parse that may need the engine.
type message struct {
	*session
	text   string
	pieces []rewrite.Piece
	// When and how Postgres read the text, if it came in a Parse.
	cycle  uint64
	readAs readings
}

// newMessage takes one of the text's pieces, which need not be skimmed again if it is the only one.
func (s *session) newMessage(text string, p rewrite.Piece) *message {
	m := &message{session: s, text: text, cycle: s.client.Cycle(), readAs: s.readings()}
	end := p.Offset + len(p.SQL)
	if p.SQL = text[p.Offset:end]; strings.Contains(text[:p.Offset], ";") || strings.Trim(text[end:], "; \t\r\n") != "" {
		m.pieces = slices.Collect(rewrite.Skim(text))
	} else {
		m.pieces = []rewrite.Piece{p}
	}
	return m
}

func (m *message) Intercept() bool {
	wanted := false
	for _, p := range m.pieces {
		switch p.Kind {
		case rewrite.Discard:
			m.statements.forget()
		case rewrite.Prepare:
			m.notePrepare(p)
		default:
		}
		m.notePath(p)
		wanted = wanted || m.wants(p)
	}
	if !wanted {
		m.noteRelayed(m.pieces)
	}
	return wanted
}

// wants reports whether a piece may need more than forwarding. It does not parse.
func (m *message) wants(p rewrite.Piece) bool {
	if does, might := m.readsAggregate(p); does || might && len(m.pieces) == 1 {
		return true
	}
	switch p.Kind {
	case rewrite.Own:
		return true
	case rewrite.Execute:
		_, ok := m.prepared[p.Subject()]
		return ok
	case rewrite.Aggregate, rewrite.Declare, rewrite.Fetch:
		if m.cursors[p.Subject()] != nil {
			return true
		}
		cubes, _ := m.engine.acquire(m.client.Database(), p.SQL)
		defer cubes.release()
		return p.Kind == rewrite.Aggregate && len(cubes) > 0
	default:
		return false
	}
}

// noteRelayed records that pieces go upstream without a closer look.
func (s *session) noteRelayed(pieces []rewrite.Piece) {
	for _, p := range pieces {
		if p.Kind == rewrite.Aggregate {
			s.last = outcome{refusal: noCube}
		} else if isQuery(p) {
			s.last = outcome{refusal: notAggregate}
		}
	}
}

// maxRemembered bounds the prepared statements and cursors that a session keeps track of.
const maxRemembered = 1024

// remember adds to one of those maps, which start empty and are only hints.
func remember[V readings | string | []pgproto3.FieldDescription](known *map[string]V, name string, value V) {
	if *known == nil || len(*known) >= maxRemembered {
		*known = map[string]V{}
	}
	(*known)[strings.Clone(name)] = value
}
