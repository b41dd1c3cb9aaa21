package proxy

import (
	"context"
	"encoding/binary"
	"io"
	"time"
)

// calls is what other goroutines know of a session's calls to its handler. The session's mutex guards it.
type calls struct {
	cancel    context.CancelCauseFunc // of the running call, or nil
	canceled  <-chan struct{}         // if set, closed once upstream has the running call's CancelRequest
	watching  bool                    // a call of watch is due
	entrusted *Exchange               // if set, the running call leaves it to watch for now
}

func (s *Session) beginCall() context.Context {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.cancel = cancel
	// One timer serves many quick calls: setting one can cost a thread's wakeup.
	if !s.calls.watching {
		s.calls.watching = true
		time.AfterFunc(tick, s.watch)
	}
	return ctx
}

func (s *Session) endCall() {
	s.mu.Lock()
	s.calls.cancel(nil)
	canceled := s.calls.canceled
	s.calls.cancel, s.calls.canceled = nil, nil
	s.mu.Unlock()
	if canceled != nil {
		<-canceled // Or the request could hit the next statement.
	}
}

func (s *Session) entrust(x *Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.entrusted = x
}

// watch ends the session's context if a connection has closed under a running call. Otherwise it keeps upstream awake.
func (s *Session) watch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls.watching = s.calls.cancel != nil; !s.calls.watching {
		return
	}
	switch hangups, _ := s.pollSockets(interest{pollHangup, pollHangup}, 0); {
	case hangups[0] != 0:
		s.end(errClientGone)
	case hangups[1] != 0:
		s.end(errUpstreamGone)
	case s.calls.entrusted != nil:
		s.calls.entrusted.rouse()
	}
	time.AfterFunc(tick, s.watch)
}

// cancel acts on a CancelRequest. It returns when upstream has closed the connection that carried the request, since
// the client takes the close of its own to mean that the request has been delivered.
func (s *Server) cancel(key []byte) error {
	s.mu.Lock()
	session := s.byKey[string(key)]
	s.mu.Unlock()
	if session == nil {
		return nil
	}

	ctx, done := context.WithTimeout(s.alive, s.upstream.timeout())
	defer done()
	session.mu.Lock()
	if session.calls.cancel != nil {
		session.calls.cancel(ErrCanceled)
		session.calls.canceled = ctx.Done()
	}
	session.mu.Unlock()

	upstream, err := s.upstream.dial(ctx, session.target)
	if err != nil {
		return err
	}
	defer upstream.close()
	defer upstream.interruptOn(ctx)()
	packet := binary.BigEndian.AppendUint32(nil, uint32(packetHeaderSize+len(key)))
	packet = binary.BigEndian.AppendUint32(packet, cancelRequestCode)
	if err := upstream.write(append(packet, key...)); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, upstream.conn()) // However it ends, upstream is done with the request.
	return nil
}
