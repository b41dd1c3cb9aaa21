package proxy

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
)

var (
	errNoReplyDue = errors.New("proxy: Next was called while upstream owes no reply")
	errNoMessage  = errors.New("proxy: there is no current message")
)

// An Exchange is exclusive use of a session's two connections. It is valid during the call that it is passed to, and
// is not safe for concurrent use. Writes are buffered. After one error, every method returns that error, and the session
// ends when the call returns. A CancelRequest does not interrupt its methods.
type Exchange struct {
	session *Session
	trigger message // the client's message that is being answered
	current message // at the start of upstream's input, unless its size is 0
	state   TxState
	roused  bool // the last that upstream was sent is the Flush of rouse, so it is due a Sync
	err     error
}

// Send queues messages for upstream. The caller adds its own Flush or Sync.
func (x *Exchange) Send(msgs ...pgproto3.FrontendMessage) {
	if x.err == nil {
		x.err, x.roused = x.session.send(ownerHandler, msgs...), false
	}
}

// Meanwhile writes out what was sent, and runs work while upstream answers. work may not use x.
// However long it takes, upstream does not find the session idle.
func (x *Exchange) Meanwhile(work func()) {
	x.dispatch()
	x.session.entrust(x)
	defer x.session.entrust(nil)
	work()
}

func (x *Exchange) dispatch() {
	if upstream := &x.session.upstream; upstream.out.len() > 0 && !upstream.blocked {
		upstream.flush()
	}
}

// Next writes out what was sent, skips the current message, and returns the kind of the next one from upstream.
// NotificationResponse and ParameterStatus go to the client and are not returned. A FATAL error goes to the client and
// is returned as err.
func (x *Exchange) Next() (kind byte, err error) {
	s := x.session
	for x.dispatch(); x.err == nil; {
		x.skip()
		m, ok, err := s.upstream.next(&examinedReplies)
		switch {
		case err != nil:
			x.err = err
		case ok:
			if x.accept(m) {
				return m.kind, nil
			}
		case !s.tracker.busy() && s.upstream.in.len() == 0 && s.upstream.rest == 0 && s.ctx.Err() == nil:
			x.err = errNoReplyDue
		default:
			x.read()
		}
	}
	return 0, x.err
}

func (x *Exchange) skip() {
	if x.current.size > 0 {
		x.session.upstream.begin(x.current, nil)
		x.current = message{}
	}
}

// accept makes m the current message, and reports whether it is for the handler.
func (x *Exchange) accept(m message) bool {
	s := x.session
	x.current = m
	if m.kind == msgDataRow {
		return true
	}
	r := s.observe(m)
	switch {
	case m.kind == msgNotification || m.kind == msgParameterStatus:
		x.err = x.Forward()
		return false
	case isFatal(m):
		pgErr := decodeError(m)
		if x.Forward() == nil {
			x.fail(pgErr)
		}
		return false
	case m.kind == msgReadyForQuery:
		x.state = s.tracker.txState()
	}
	return r.owner != ownerProxy
}

// Body returns the current message's body, which is valid until Next.
func (x *Exchange) Body() ([]byte, error) {
	if x.err == nil && x.current.size == 0 {
		return nil, errNoMessage
	}
	for x.err == nil && !x.current.whole() {
		if x.read(); x.err == nil {
			x.current, x.err = frame(x.session.upstream.in.bytes())
		}
	}
	if x.err != nil {
		return nil, x.err
	}
	return x.current.body(), nil
}

// Forward sends the current message to the client, in constant memory. Body may be called before it, not after.
func (x *Exchange) Forward() error {
	s := x.session
	switch {
	case x.err != nil:
	case x.current.size == 0:
		return errNoMessage
	case x.current.whole():
		x.makeRoom(x.current.size)
		s.client.out.write(x.current.raw)
	default:
		m := x.current
		x.current = message{}
		x.makeRoom(len(m.raw))
		for s.upstream.begin(m, &s.client); x.err == nil && s.upstream.rest > 0; s.upstream.pass() {
			x.read()
			x.makeRoom(min(s.upstream.rest, s.upstream.in.len()))
		}
	}
	return x.err
}

// Reply queues messages for the client.
func (x *Exchange) Reply(msgs ...pgproto3.BackendMessage) {
	for _, msg := range msgs {
		if x.makeRoom(minRead); x.err == nil {
			_, x.err = x.session.client.out.encode(msg)
		}
	}
}

// ReplyEncoded queues whole messages for the client. It waits while the client is behind.
func (x *Exchange) ReplyEncoded(msgs []byte) error {
	if x.makeRoom(len(msgs)); x.err == nil {
		x.session.client.out.write(msgs)
	}
	return x.err
}

// makeRoom flushes the client's output if n more bytes would outgrow its buffer.
func (x *Exchange) makeRoom(n int) {
	if x.session.client.out.len()+n > bufferSize {
		x.err = x.Flush()
	}
}

// Flush writes out what is queued for the client.
func (x *Exchange) Flush() error {
	client := &x.session.client
	for client.flush(); x.err == nil && client.blocked; {
		x.rouse()
		x.wait(false)
	}
	if client.broken {
		x.fail(errClientGone)
	}
	return x.err
}

// rouse stops upstream's timeouts for an idle session, which run from a ReadyForQuery to the next message.
// A session is not idle while the handler works, or while the client is slow to read its rows.
func (x *Exchange) rouse() {
	if t := &x.session.tracker; !x.roused && !t.unsynced && t.receptive() {
		x.Send(&pgproto3.Flush{})
		x.dispatch()
		x.roused = true
	}
}

// State is the transaction's state at the start of the call, or at the last ReadyForQuery that Next returned.
func (x *Exchange) State() TxState { return x.state }

// Ahead returns, during Bind, the messages that have already arrived after it.
func (x *Exchange) Ahead() Batch {
	if x.trigger.kind != msgBind {
		return Batch{}
	}
	return x.session.ahead(x.trigger)
}

// Label attaches p to a cursor that SQL opened. It outlives the transaction, until the client closes or rebinds the
// portal with a protocol message, or Label is called with nil.
func (x *Exchange) Label(portal string, p *Portal) { x.session.tracker.bind(portal, p, true) }

// read waits for more input from upstream.
func (x *Exchange) read() {
	upstream := &x.session.upstream
	for x.err == nil && !upstream.hasInput() {
		if upstream.eof {
			x.fail(errUpstreamGone)
			return
		}
		x.wait(true)
	}
	if x.err == nil {
		upstream.fill()
	}
}

// wait blocks until a connection is ready, and writes what it then can.
func (x *Exchange) wait(read bool) {
	s := x.session
	// An upstream that has hung up is still read, for its last words.
	if cause := context.Cause(s.ctx); cause != nil && (!read || !errors.Is(cause, errUpstreamGone)) {
		x.fail(cause)
		return
	}
	active := s.poll(interest{s.client.events(false), s.upstream.events(read)}, tick)
	if s.upstream.blocked {
		s.upstream.flush()
	}
	if s.client.blocked || !active { // The client need not wait for a slow upstream.
		s.client.flush()
	}
}

// fail records that a connection has ended.
func (x *Exchange) fail(err error) {
	if x.err == nil {
		x.err = err
		x.session.end(err)
	}
}

// finish reads the replies that the handler left unread. It returns an error if the session cannot go on.
func (x *Exchange) finish() error {
	s := x.session
	unread := func() bool {
		pending := s.tracker.pending()
		return len(pending) > 0 && pending[len(pending)-1].owner == ownerHandler
	}
	roused := x.roused
	if unread() {
		x.Send(&pgproto3.Flush{})
	}
	for x.err == nil && (unread() || errors.Is(context.Cause(s.ctx), errUpstreamGone)) {
		if s.tracker.copying {
			x.Send(&pgproto3.CopyFail{Message: "abandoned by the proxy"}, &pgproto3.Flush{})
		}
		_, x.err = x.Next()
	}
	if x.skip(); x.err == nil && roused {
		x.err = s.send(ownerProxy, &pgproto3.Sync{})
	}
	if x.err == nil && s.tracker.lost {
		return errors.New("upstream's replies do not fit the handler's messages")
	}
	if x.err == nil {
		return context.Cause(s.ctx)
	}
	return x.err
}
