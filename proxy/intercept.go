package proxy

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// absentPortal names no portal. Closing it does nothing, and describing it is a harmless error. The name is all that
// the server's log shows of why.
const absentPortal = "cuboid: statement failed in the proxy"

// pause stops reading the client at m until upstream has answered all that came before.
func (s *Session) pause(m message, r request) error {
	s.paused, s.held, s.corked = true, r, false
	pending := s.tracker.pending()
	if m.kind == msgBind {
		s.corked = s.ahead(m).Syncs && s.client.out.len() == 0 && !slices.ContainsFunc(pending, func(r request) bool {
			return r.kind != msgParse && r.kind != msgClose
		})
	}
	if len(pending) > 0 && s.tracker.unsynced {
		return s.send(ownerProxy, &pgproto3.Flush{})
	}
	return nil
}

// A Batch is the messages that follow a Bind and have arrived: perhaps a Describe of its portal, an Execute of it, and a Sync.
type Batch struct {
	Describes, Executes, Syncs bool
	unlimited                  bool // the Execute asks for all rows
	size                       int
}

// Whole reports whether the Execute has no row limit, and the Sync is there. The handler may then answer all of the batch.
// See Portal.Answered.
func (b Batch) Whole() bool { return b.Syncs && b.unlimited }

func (s *Session) ahead(bind message) (b Batch) {
	portal, _, _ := cutString(bind.body())
	data := s.client.in.bytes()[len(bind.raw):]
	take := func(kind byte, text string) (rest []byte, ok bool) {
		m, _ := frame(data[b.size:])
		if m.kind != kind || !m.whole() {
			return nil, false
		}
		first, rest, _ := cutString(m.body())
		if ok = string(first) == text && (kind == msgExecute || len(m.body()) == len(text)+min(len(text), 1)); ok {
			b.size += m.size
		}
		return rest, ok
	}
	_, b.Describes = take(msgDescribe, string(objectPortal)+string(portal))
	if limit, ok := take(msgExecute, string(portal)); ok {
		_, b.Syncs = take(msgSync, "")
		b.Executes, b.unlimited = true, string(limit) == "\x00\x00\x00\x00"
	}
	return b
}

// resumable reports whether the pause is over.
func (s *Session) resumable() bool {
	return s.paused && (!s.tracker.receptive() || (!s.tracker.busy() && s.upstream.rest == 0))
}

// resume offers the held message to the handler, and forwards it if the handler declines. It blocks.
func (s *Session) resume() (err error) {
	defer catchPanic(&err)
	if s.tracker.unsure && s.tracker.receptive() {
		// Any reply other than ReadyForQuery shows that no stray one is left.
		return s.send(ownerProxy, &pgproto3.Close{ObjectType: objectPortal, Name: absentPortal}, &pgproto3.Flush{})
	}
	m, err := frame(s.client.in.bytes())
	if err != nil {
		return err
	}
	r, answered := s.held, false
	s.paused, s.held = false, request{}
	if s.tracker.receptive() {
		switch m.kind {
		case msgQuery:
			answered, err = s.serveQuery(m, r)
		case msgBind:
			answered, err = s.serveBind(&m, r)
		case msgExecute:
			answered, err = s.serveExecute(m, r)
		}
	}
	switch {
	case err != nil:
	case answered:
		s.client.begin(m, nil)
	default:
		s.forward(m, r)
	}
	return err
}

func (s *Session) serveQuery(m message, r request) (answered bool, err error) {
	if len(m.body()) > MaxInspected+len("\x00") {
		return false, nil
	}
	// The client's Query would have dropped its unnamed statement.
	if s.tracker.unnamed.accepted != nil {
		if err := s.send(ownerProxy, &pgproto3.Close{ObjectType: objectStatement}); err != nil {
			return false, err
		}
	}
	s.tracker.forgetUnnamed()
	result, err := s.call(m, r.statement.Query)
	switch {
	case err != nil || result == declined:
		return false, err
	case s.tracker.unsynced:
		return true, s.send(ownerClient, &pgproto3.Sync{})
	}
	_, err = s.client.out.encode(&pgproto3.ReadyForQuery{TxStatus: s.tracker.status})
	return true, err
}

// serveBind extends m over the messages that the handler has answered with it.
func (s *Session) serveBind(m *message, r request) (answered bool, err error) {
	statement := r.prepared.accepted
	// If it was unsure on arrival which statement this is, Intercept has not been asked.
	if statement == nil || (r.statement == nil && !statement.Intercept()) {
		return false, nil
	}
	var bind pgproto3.Bind
	if wellFormed := len(m.body()) <= MaxInspected && bind.Decode(m.body()) == nil; !wellFormed {
		return false, nil
	}
	name := bind.DestinationPortal
	var bound *Portal
	result, err := s.call(*m, func(ctx context.Context, x *Exchange) (handled bool, err error) {
		bound, err = statement.Bind(ctx, x, &bind)
		return bound != nil, err
	})
	if err != nil || result != handled {
		return result == rejected, err
	}
	s.tracker.bind(name, bound, false)
	s.tracker.watch.bound = nil
	if bound.Answered {
		m.size += s.ahead(*m).size
		if s.cycle, s.corked = s.cycle+1, false; s.tracker.state == Idle {
			s.tracker.endTransaction()
		}
		_, err = s.client.out.encode(&pgproto3.ReadyForQuery{TxStatus: s.tracker.status})
		return true, err
	}
	if !bound.ReadOnly {
		s.tracker.holdsWork()
	}
	_, err = s.client.out.encode(&pgproto3.BindComplete{})
	return true, err
}

func (s *Session) serveExecute(m message, r request) (answered bool, err error) {
	if !r.portal.live() || s.tracker.state == Failed {
		return false, nil
	}
	r.portal.started = true
	result, err := s.call(m, func(ctx context.Context, x *Exchange) (bool, error) {
		return true, r.portal.Run(ctx, x)
	})
	// A Sync of the handler's has not ended the portal if the handler has bound it anew.
	if result == handled && s.tracker.portals[r.portal.name] == nil {
		r.portal.gone = false
		s.tracker.portals[r.portal.name] = r.portal
	}
	return result == rejected, err
}

// An outcome is how a call to the handler went, if the session survived it.
type outcome uint8

const (
	declined outcome = iota
	handled
	rejected // the client has been sent an error
)

// call lends both connections to f, which may answer m.
func (s *Session) call(m message, f func(context.Context, *Exchange) (bool, error)) (outcome, error) {
	x := &Exchange{session: s, trigger: m, state: s.tracker.txState()}
	ctx := s.beginCall()
	ok, err := func() (bool, error) {
		defer s.endCall()
		return f(ctx, x)
	}()
	canceled := errors.Is(context.Cause(ctx), ErrCanceled)
	if lost := x.finish(); lost != nil {
		return declined, lost
	}
	if canceled && ((err == nil && !ok) || errors.Is(err, context.Canceled) || errors.Is(err, ErrCanceled)) {
		err = errQueryCanceled
	}
	if pgErr, isPgErr := errors.AsType[*pgconn.PgError](err); isPgErr {
		return rejected, s.reject(m, pgErr)
	}
	switch {
	case err != nil:
		return declined, err
	case s.tracker.skipping && (!ok || m.kind != msgQuery):
		return declined, errors.New("the handler left upstream skipping to Sync")
	case ok:
		return handled, nil
	}
	return declined, nil
}

// reject answers m with an error, and puts upstream in the state that its own error would have.
func (s *Session) reject(m message, pgErr *pgconn.PgError) error {
	response := errorResponse(pgErr)
	if response.Severity == "" || response.SeverityUnlocalized != "ERROR" {
		response.Severity, response.SeverityUnlocalized = "ERROR", "ERROR"
	}
	if _, err := s.client.out.encode(response); err != nil {
		return err
	}
	state := s.tracker.txState()
	nothingToAbort := m.kind == msgQuery && !s.tracker.unsynced && (state == Idle || state == Failed)
	if s.tracker.skipping || nothingToAbort {
		return nil
	}
	return s.send(ownerProxy, &pgproto3.Describe{ObjectType: objectPortal, Name: absentPortal})
}
