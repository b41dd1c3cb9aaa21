package proxy

import "time"

// briefWait is the longest wait that a session spins through. Waking a thread that has gone to sleep adds a fifth to that.
const briefWait = 150 * time.Microsecond

// A pace says whether a session's latest wait for its client, and for upstream, was brief.
type pace struct{ client, upstream bool }

// waitOnThread is pollSockets for a session that has a processor to itself. If the last wait of the kind was brief, it
// stays awake for as long again. So a client that pauses, or a server far away, costs no processor time.
func (s *Session) waitOnThread(want interest, timeout time.Duration) (events interest, active bool) {
	brief, began := &s.pace.client, time.Now()
	if s.tracker.busy() {
		brief = &s.pace.upstream
	}
	for *brief && !active && timeout > 0 && time.Since(began) < briefWait && s.server.hasSpareProcessors() {
		events, active = s.pollSockets(want, 0)
	}
	if !active {
		events, active = s.pollSockets(want, timeout)
	}
	*brief = time.Since(began) < briefWait
	return events, active
}

// hasSpareProcessors reports whether each busy session leaves one for a client or a server on the same machine.
func (s *Server) hasSpareProcessors() bool { return 2*s.unparked.Load() <= int64(s.processors) }
