package proxy

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"
)

const (
	// linger is how long a session keeps its goroutine after it last needed it. A client that is served one statement
	// after another then never changes threads.
	linger = 10 * time.Millisecond
	// tick is how often a blocked session looks for a shutdown, and a computing one for a closed connection.
	tick = 100 * time.Millisecond
	// farewellTimeout is how long a client may take to read the error that ends its session.
	farewellTimeout = time.Second
)

// A Session is a client's connection and the upstream connection that it has logged in to.
type Session struct {
	server     *Server
	loop       *loop // nil if there is none to park in
	clientAddr net.Addr
	encrypted  bool
	connected  time.Time
	user       string
	database   string
	searchPath string
	target     target // the upstream server
	key        string // the body of BackendKeyData
	ctx        context.Context
	end        context.CancelCauseFunc
	statements atomic.Int64

	// These belong to the one goroutine that is driving the session: its own, or its loop's.
	handler          Handler
	client, upstream link
	tracker          tracker
	pace             pace
	cycle            uint64
	paused           bool    // the client's next message waits for the handler
	held             request // that message
	corked           bool    // replies wait for the ReadyForQuery that will follow, to share a packet
	farewell         bool    // one side has announced the end, so the client needs no explanation
	err              error   // why the session must end

	mu         sync.Mutex
	parameters map[string]string
	calls      calls
}

// Database is the name of the database that the client asked for.
func (s *Session) Database() string { return s.database }

// SearchPath is the search_path that the client asked for at login, if any.
func (s *Session) SearchPath() string { return s.searchPath }

// Parameter is the value in upstream's latest ParameterStatus for name.
func (s *Session) Parameter(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parameters[name]
}

func (s *Session) setParameter(m message) {
	name, rest, _ := cutString(m.body())
	value, _, _ := cutString(rest)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parameters[string(name)] = string(value)
}

// Cycle is the number of Sync and Query messages that the client has sent, including a Query that is being inspected or
// answered. It is for use in the handler's methods.
func (s *Session) Cycle() uint64 { return s.cycle }

// run drives the session until it has ended or is parked in its loop.
func (s *Session) run() {
	s.server.unparked.Add(1)
	defer s.server.unparked.Add(-1)
	var needed time.Time
	turn := turn{time.Now()}
	for {
		if s.err == nil {
			s.err = s.advance()
		}
		if s.err == nil && s.resumable() {
			s.err, needed = s.resume(), time.Now()
			continue
		}
		if s.err == nil {
			s.err = s.stopRequested()
		}
		if s.err != nil {
			s.close()
			return
		}
		turn.yieldIfDue()
		want := s.interest()
		if s.paused || s.client.blocked || s.upstream.blocked || s.saturated() {
			needed, s.client.saturated, s.upstream.saturated = time.Now(), false, false
		}
		if time.Since(needed) < linger && !s.server.crowded() && s.poll(want, linger) {
			continue
		}
		if s.loop != nil && s.loop.park(s) {
			return
		}
		s.poll(want, tick)
	}
}

// A turn is the time since a goroutine that waits only in system calls last passed through the scheduler.
type turn struct{ began time.Time }

// yieldIfDue keeps a turn short of the 10 ms at which the runtime takes the processor away. After doing that, its
// monitor thread polls every 20 µs for a while, which costs a tenth as much as the relay itself.
func (t *turn) yieldIfDue() {
	if time.Since(t.began) > 8*time.Millisecond {
		runtime.Gosched()
		t.began = time.Now()
	}
}

// advance relays what can be relayed without blocking. An error ends the session.
func (s *Session) advance() (err error) {
	defer catchPanic(&err)
	for again := true; again; {
		if s.readsUpstream() && s.upstream.hasInput() {
			s.upstream.fill()
			s.corked = s.corked && s.paused
		}
		if err := s.relayReplies(); err != nil {
			return err
		}
		if s.readsClient() && s.client.hasInput() {
			s.client.fill()
		}
		if err := s.relayRequests(); err != nil {
			return err
		}
		s.upstream.flush()
		if !s.corked || s.upstream.eof || s.client.blocked || s.client.out.len() > minRead {
			s.client.flush()
		}
		again = (s.readsUpstream() && s.upstream.hasInput()) || (s.readsClient() && s.client.hasInput())
	}
	s.client.release()
	s.upstream.release()

	switch {
	case s.client.broken:
		return errClientGone
	case s.upstream.eof && !s.client.blocked:
		return errUpstreamGone
	case s.client.eof && !s.paused && !s.upstream.blocked && !s.upstream.broken:
		// Upstream answers what it has been sent, and then closes too.
		s.farewell = true
		s.upstream.closeWrite()
	}
	return nil
}

// A side is read only while the other takes what it is sent, which bounds the session's memory.
func (s *Session) readsClient() bool   { return !s.upstream.blocked && !s.paused }
func (s *Session) readsUpstream() bool { return !s.client.blocked }

func (s *Session) saturated() bool { return s.client.saturated || s.upstream.saturated }

// stopRequested returns an error if Shutdown wants the session to end now.
func (s *Session) stopRequested() error {
	if s.server.draining.Err() == nil {
		return nil
	}
	idle := s.tracker.idle() && !s.paused && !s.client.blocked && s.client.in.len() == 0 && s.upstream.rest == 0
	if idle || s.client.eof || s.ctx.Err() != nil {
		return errShutdown
	}
	return nil
}

// An interest is the poll events that a session waits for: the client's, then upstream's.
type interest [2]int16

func (s *Session) interest() interest {
	return interest{s.client.events(s.readsClient()), s.upstream.events(s.readsUpstream())}
}

func (s *Session) links() [2]*link { return [2]*link{&s.client, &s.upstream} }

// poll waits until one of the events happens, and reports false if the timeout passed first.
func (s *Session) poll(want interest, timeout time.Duration) bool {
	if s.loop != nil && s.server.crowded() {
		if active, ok := s.loop.await(s, want, timeout); ok {
			if !active {
				return false
			}
			timeout = 0
		}
	}
	events, active := s.waitOnThread(want, timeout)
	for i, l := range s.links() {
		if events[i]&^unix.POLLOUT != 0 {
			l.socket.readable = true
		}
	}
	return active
}

// pollSockets blocks the thread. That is the quickest way to wait, but it holds a processor.
func (s *Session) pollSockets(want interest, timeout time.Duration) (events interest, active bool) {
	var fds [2]unix.PollFd
	for i, l := range s.links() {
		fds[i] = unix.PollFd{Fd: int32(l.socket.fd), Events: want[i]}
		if want[i] == 0 {
			fds[i].Fd = -1 // Or a hangup would end every wait at once.
		}
	}
	n, _ := unix.Poll(fds[:], int(timeout.Milliseconds())) // An interrupted wait counts as an early one.
	return interest{fds[0].Revents, fds[1].Revents}, n != 0
}

// close tells both sides that the session is over, as far as that is possible, and frees it.
func (s *Session) close() {
	s.end(s.err)
	pgErr, explained := errors.AsType[*pgconn.PgError](s.err)
	if errors.Is(s.err, errInternal) || (!explained && !errors.Is(s.err, errClientGone)) {
		s.server.log.Error("session failed", "client", s.clientAddr.String(), "error", s.err)
		pgErr = errInternal
	}
	if pgErr != nil && !s.farewell && (s.upstream.rest == 0 || s.upstream.dest == nil) {
		_, _ = s.client.out.encode(errorResponse(pgErr)) // Nothing more can be done for this client.
	}
	if s.client.rest == 0 || s.client.dest == nil {
		_ = s.send(ownerProxy, &pgproto3.Terminate{}) // Encoding it cannot fail.
	}
	s.upstream.flush()
	s.upstream.closeWrite()
	s.upstream.close()

	deadline := time.Now().Add(farewellTimeout)
	for s.client.flush(); s.client.blocked && time.Now().Before(deadline); s.client.flush() {
		s.poll(interest{unix.POLLOUT, 0}, tick)
	}
	s.client.closeWrite()
	s.client.close()

	if err := s.closeHandler(); err != nil {
		s.server.log.Error("closing a session's handler failed", "error", err)
	}
	s.server.forget(s)
}

func (s *Session) closeHandler() (err error) {
	defer catchPanic(&err)
	if s.handler != nil {
		s.handler.Close()
	}
	return nil
}
